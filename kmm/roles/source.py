"""The role that reads files."""

from collections.abc import Mapping
from typing import Any

from kmm.base.plugin import Plugin
from kmm.cohorts.cohort import Cohort, Request


class Source(Plugin):
    """Reads files into a cohort. Its settings are the recipe's `data` block."""

    role = "source"

    def read(self, request: Request) -> Cohort:
        """Return the samples and their inputs. For training, put every guess that was made into `Cohort.settled`."""
        raise NotImplementedError

    @staticmethod
    def saved_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings that a model keeps: all but those true only of its training data, such as their end.

        It runs on saving and again on loading, so a second call must change nothing.
        """
        return dict(settings)
