"""The one way from a checked cohort to fitted models, which runs, the classifier and `assemble` all take."""

from __future__ import annotations

from functools import cached_property

from kmm.base.cache import digest
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import Stopwatch
from kmm.cohorts.cohort import Cohort
from kmm.features.extraction import Extraction
from kmm.model.fitting import Fitted, Fitter, TrainingSide
from kmm.runs.checking import Checked, SharedWork


class Training:
    """Runs the frozen encoders once, and fits the recipe on any fold's training side.

    Args:
        shared: What a study's variants share. Without it, nothing is kept from one side to the next.
    """

    def __init__(self, checked: Checked, watch: Stopwatch | None = None, shared: SharedWork | None = None) -> None:
        self.checked, self._watch, self._shared = checked, watch or Stopwatch(), shared
        self._extraction = Extraction(checked.recipe)
        with self._watch.stage("features"):
            self.checkpoints = self._extraction.checkpoints()

    @cached_property
    def cohort(self) -> Cohort:
        """The whole cohort, with the frozen encoders' vectors."""
        with self._watch.stage("features"):
            return self._extraction(self.checked.cohort, cache=True)

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.checked.recipe, self.checkpoints, self._watch)

    def side(self, fold: int | None) -> TrainingSide:
        """Return the samples that fit a fold's model, or with `None` all of them."""
        recipe, (rows, splits) = self.checked.recipe, self.checked.training_side(fold)
        cohort, labels = self.cohort.take(rows), self.checked.labels.take(rows)
        if self._shared is None:
            return TrainingSide(cohort, labels, splits)
        key = digest([fold, recipe.data, recipe.outcome, [split.validation.tolist() for split in splits]])
        preparers, learners = self._shared.preparers.setdefault(key, {}), self._shared.learners.setdefault(key, {})
        return TrainingSide(cohort, labels, splits, preparers, learners)

    def fit(self, fold: int | None, snapshots: Snapshots | None = None) -> Fitted:
        """Fit a fold's model and the baselines to compare it with, or with `None` the model of all samples."""
        return self.fitter.fit(self.side(fold), snapshots or Snapshots(), with_baselines=fold is not None)
