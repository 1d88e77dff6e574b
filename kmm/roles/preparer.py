"""The role that turns records into numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from kmm.base.plugin import Plugin
from kmm.base.state import State


class Preparer(Plugin):
    """Learns from training samples only, then turns any samples into another form, each independently of the rest.

    `takes` and `gives` name forms. An input's kind is a form, held as `Records`; the others are held as `Prepared`.
    """

    role = "preparer"
    takes: ClassVar[str]
    gives: ClassVar[str]
    state: State

    def fit(self, data: Any, patients: np.ndarray) -> None:
        """Put all that is learned into `self.state`. `patients` holds a number for each sample's patient."""
        self.state = {}

    def transform(self, data: Any) -> Any:
        raise NotImplementedError

    def implied_settings(self) -> Mapping[str, Any]:
        """The settings of its input that its `state` reveals. They fill the gaps in an older model's recipe."""
        return {}

    def draws(self) -> Sequence[Preparer]:
        """The fitted preparer once for each imputation. A prediction is the mean over them."""
        return [self]
