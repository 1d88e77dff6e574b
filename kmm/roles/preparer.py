"""The role that turns records into numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from kmm.base.plugin import Plugin
from kmm.base.state import State
from kmm.recipe.component import Component
from kmm.roles.printing import CodedCategory, ScaledNumber


class Preparer(Plugin):
    """Learns from training samples only, then turns any samples into another form, each independently of the rest.

    `takes` and `gives` name forms. An input's kind is a form, held as `Records`; the others are held as `Prepared`.

    Attributes:
        takes: The form that `fit` and `transform` are given.
        gives: The form that `transform` returns.
        ragged: Whether it gives `widths`, so that each batch is cut to its widest step.
        only_fills_gaps: Whether it leaves a table's values as they are, so that an equation holds for complete rows.
        state: All that `fit` learned, as JSON values and numeric arrays. It is saved in the model.

    Example:
        >>> import kmm
        >>> from dataclasses import replace
        >>> class Lower(kmm.Preparer):
        ...     takes, gives = "text", "text"
        ...     def transform(self, data):
        ...         return replace(data, frame=data.frame.assign(text=data.frame["text"].str.lower()))
        >>> kmm.testing.check_preparer(Lower)
    """

    role = "preparer"
    takes: ClassVar[str]
    gives: ClassVar[str]
    ragged: ClassVar[bool] = False
    only_fills_gaps: ClassVar[bool] = False
    state: State

    def fit(self, data: Any, patients: np.ndarray) -> None:
        """Put all that is learned into `self.state`.

        Args:
            data: The training samples, in the form that it `takes`.
            patients: A number for each sample's patient. Keep nothing that fewer than five of them share.
        """
        self.state = {}

    def transform(self, data: Any) -> Any:
        """Turn samples into the form that it `gives`, changing neither them nor `self.state`.

        Args:
            data: Any samples, in the form that it `takes`. Some or all may have no records.

        Returns:
            `Records` or `Prepared` for the same samples, whose `counts` say what was dropped, filled or cut short.

        Raises:
            KmmError: If they are unlike the training samples in a way that cannot be bridged.
        """
        raise NotImplementedError

    def for_rows(self) -> Component | None:
        """The preparer that takes its place for the learners on rows, if its tokens are made for the network alone."""
        return None

    def for_export(self) -> Preparer:
        """For one that reads files of its own, a copy whose `state` holds them, so that an export is complete."""
        return self

    def implied_settings(self) -> Mapping[str, Any]:
        """The settings of its input that its `state` reveals. They fill the gaps in an older model's recipe."""
        return {}

    def codings(self) -> Sequence[ScaledNumber | CodedCategory] | None:
        """For a preparer that gives `columns`, what it makes of each one, so that a regression can be printed."""
        return None

    def draws(self) -> Sequence[Preparer]:
        """The fitted preparer once for each imputation. A prediction is the mean over them."""
        return [self]
