"""The one way from a checked cohort to fitted models, which runs, the classifier and `assemble` all take."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from kmm.base.cache import digest
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import Stopwatch
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
from kmm.cohorts.splits import Split
from kmm.features.extraction import Checkpoints, Extraction
from kmm.model.fitting import Fitted, Fitter, TrainingSide, described
from kmm.runs.checking import Checked, SharedWork


@dataclass(frozen=True, eq=False)
class Ready:
    """All that a job needs of the data, so that its worker reads no table and runs no frozen encoder.

    Attributes:
        cohort: With the frozen encoders' vectors.
        crowded: Whether the run has a fit for each of the calling machine's cores.
    """

    checked: Checked
    cohort: Cohort
    checkpoints: Checkpoints
    crowded: bool = False
    _changed: MutableMapping[str, Ready] = field(default_factory=WeakValueDictionary, init=False)

    def with_settings(self, settings: Mapping[str, Any]) -> Ready:
        """The searches of all folds begin with the same settings, which may mean a copy of the data for each."""
        if (ready := self._changed.get(key := digest(settings))) is None:
            ready = self._changed[key] = Training(self.checked.with_settings(settings)).ready(self.crowded)
        return ready

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets neither the user's whole table, nor other cohorts' vectors from the cache."""
        cohort = replace(self.cohort, inputs={name: _in_memory(own) for name, own in self.cohort.inputs.items()})
        raw = replace(cohort, inputs={name: cohort.inputs[name] for name in self.checked.cohort.inputs})
        return Ready, (replace(self.checked, cohort=raw, data=None), cohort, self.checkpoints, self.crowded)


def _in_memory(records: Records) -> Records:
    if not isinstance(records.matrix, np.memmap):
        return records
    used, rows = np.unique(records.frame["row"].to_numpy(), return_inverse=True)
    return replace(records, frame=records.frame.assign(row=rows), matrix=np.asarray(records.matrix[used]))


class Training:
    """Runs the frozen encoders once, and fits the recipe on any fold's training side.

    Args:
        data: If it is `Ready`, the frozen encoders have been run.
        shared: What a study's variants, or a search's trials, share. Without it, nothing that was fitted is kept.
    """

    def __init__(self, data: Checked | Ready, watch: Stopwatch | None = None, shared: SharedWork | None = None) -> None:
        self.watch, self._shared = watch or Stopwatch(), shared
        if isinstance(data, Ready):
            self.checked, self.cohort, self.checkpoints = data.checked, data.cohort, data.checkpoints
            return
        self.checked, self._extraction = data, Extraction(data.recipe)
        with self.watch.stage("features"):
            self.checkpoints = self._extraction.checkpoints()

    def ready(self, crowded: bool = False) -> Ready:
        return Ready(self.checked, self.cohort, self.checkpoints, crowded)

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

    def fit(self, fold: int | None, snapshots: Snapshots | None = None, for_use: bool = True) -> Fitted:
        """Fit a fold's model and the baselines to compare it with, or with `None` the model of all samples.

        Unless it is `for_use`, the model only scores this cohort.
        """
        side = self.side(fold)
        fitted = self.fitter.fit(side, snapshots or Snapshots(), with_baselines=fold is not None)
        return fitted._replace(model=described(fitted.model, side)) if for_use else fitted
