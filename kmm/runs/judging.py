"""How a run is judged, which follows from its outcome: as one event, as an amount, or as several views."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kmm.base.state import State
from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.amounts import Amounts
from kmm.evaluation.several_views import SeveralViews, large_enough
from kmm.evaluation.view import Predictions, View
from kmm.evaluation.whole import Whole
from kmm.report.outcome_words import outcome_in_words, view_noun
from kmm.roles.outcome import Outcome


@dataclass(frozen=True, eq=False)
class Judging:
    """An outcome with its labels for a whole cohort."""

    outcome: Outcome
    cohort: Cohort
    labels: Labels

    @cached_property
    def views(self) -> Mapping[str, View]:
        return self.outcome.views(self.labels)

    @property
    def is_amount(self) -> bool:
        return len(self.views) == 1 and self.labels.amount is not None

    @property
    def by_first_view(self) -> bool:
        """Whether the run is judged by one event's risks, and not as a `whole`."""
        return not self.is_amount and (len(self.views) == 1 or self.outcome.first_view_leads)

    @cached_property
    def shown(self) -> list[str]:
        """The views that may be named."""
        if self.is_amount or self.by_first_view:
            return list(self.views)
        return large_enough(self.views, self.cohort.patients)

    @property
    def withheld(self) -> list[str]:
        """The views that have too few patients to be named, as the recipe may name them."""
        return [name for name in self.views if name not in self.shown]

    @property
    def words(self) -> str:
        return outcome_in_words(self.outcome, self.labels, self.cohort)

    @property
    def noun(self) -> str:
        return view_noun(self.outcome, len(self.views))

    def whole(self, rows: np.ndarray, predictions: Predictions, folds: np.ndarray, sites: Sequence[str] = ()) -> Whole:
        """Return the cohort's `rows` with their predictions, and the folds that held them out."""
        views = {name: view.take(rows) for name, view in self.views.items()}
        parts = self.labels.take(rows), views, self.shown, predictions, self.cohort.patients[rows], folds, sites
        if self.is_amount:
            return Amounts(*parts)
        return SeveralViews(*parts, self.outcome.class_columns, self.outcome.ordered, self.noun)

    def description(self) -> dict[str, Any]:
        """What run.json says of the outcome."""
        return {"words": self.words, "competing": self.labels.competing is not None}

    def thresholds(self, scored: Sequence[State]) -> list[float] | dict[str, list[float]]:
        """Each fold's threshold; with several views, by the name of each that may be shown. An amount has none."""
        if self.is_amount:
            return []
        by_view = {name: [fold["thresholds"][name] for fold in scored] for name in self.shown}
        return by_view if len(self.views) > 1 else next(iter(by_view.values()))
