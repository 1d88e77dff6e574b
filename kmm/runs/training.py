"""The one way from a checked cohort to fitted models, which runs, the classifier and `assemble` all take."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kmm.base.cache import digest
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import Stopwatch
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.splits import Split
from kmm.features.extraction import Extraction
from kmm.model.fitting import Fitted, Fitter, TrainingSide
from kmm.runs.checking import Checked, SharedWork


class Training:
    """Runs the frozen encoders once, and fits the recipe on any fold's training side.

    Args:
        shared: What a study's variants, or a search's trials, share. Without it, nothing that was fitted is kept.
    """

    def __init__(self, checked: Checked, watch: Stopwatch | None = None, shared: SharedWork | None = None) -> None:
        self.checked, self.watch, self._shared = checked, watch or Stopwatch(), shared
        self._extraction = Extraction(checked.recipe)
        with self.watch.stage("features"):
            self.checkpoints = self._extraction.checkpoints()

    def on(self, checked: Checked) -> Training:
        """Return the training of a repeat, or of tuned settings, which shares the clock and the work of this one."""
        return self if checked is self.checked else Training(checked, self.watch, self._shared)

    @cached_property
    def cohort(self) -> Cohort:
        """The whole cohort, with the frozen encoders' vectors."""
        with self.watch.stage("features"):
            return self._extraction(self.checked.cohort, cache=True)

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.checked.recipe, self.checkpoints, self.watch)

    def side(self, fold: int | None) -> TrainingSide:
        """Return the samples that fit a fold's model, or with `None` all of them."""
        return self.side_of(*self.checked.training_side(fold))

    def side_of(self, rows: np.ndarray, splits: Sequence[Split]) -> TrainingSide:
        recipe, cohort, labels = self.checked.recipe, self.cohort.take(rows), self.checked.labels.take(rows)
        if self._shared is None:
            return TrainingSide(cohort, labels, splits)
        key = digest([rows.tolist(), recipe.data, recipe.outcome, [split.validation.tolist() for split in splits]])
        preparers, learners = self._shared.preparers.setdefault(key, {}), self._shared.learners.setdefault(key, {})
        return TrainingSide(cohort, labels, splits, preparers, learners)

    def fit(self, fold: int | None, snapshots: Snapshots | None = None) -> Fitted:
        """Fit a fold's model and the baselines to compare it with, or with `None` the model of all samples."""
        return self.fitter.fit(self.side(fold), snapshots or Snapshots(), with_baselines=fold is not None)
