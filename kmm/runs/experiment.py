"""One recipe from its checked cohort to its finished folder."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.cache import digest
from kmm.base.snapshots import Snapshots
from kmm.base.state import State
from kmm.base.terminal import Stopwatch, log
from kmm.base.writing import writing
from kmm.cohorts.cohort import Cohort
from kmm.evaluation.observed import happened
from kmm.features.extraction import Extraction
from kmm.features.preparation import Memo
from kmm.model.fitting import Fitted, Procedure
from kmm.network import devices
from kmm.runs import scoring
from kmm.runs.checking import Checked
from kmm.runs.provenance import identity, provenance
from kmm.runs.results import write_results
from kmm.runs.workspace import Workspace


class Experiment:
    """Fits and scores each fold, fits the model that is saved, and publishes the results.

    Args:
        out: The folder. By default it is named after the recipe and its identity, so that it is never another run's.
        memo: Fitted preparers and baselines that a study's variants share.
    """

    def __init__(self, checked: Checked, out: Path | None, watch: Stopwatch, memo: Memo | None = None) -> None:
        self.checked, self.recipe, self._watch, self._memo = checked, checked.recipe, watch, memo
        self._extraction = Extraction(self.recipe, baselines=bool(self.recipe.evaluate.baselines))
        with watch.stage("features"):
            self._checkpoints = self._extraction.checkpoints()
        found = identity(self.recipe, checked.cohort, self._checkpoints)
        self.workspace = Workspace(out or default_folder(self.recipe.name, found), found, devices.current().chief)

    def run(self) -> None:
        for finding in self.checked.audit.itertuples():
            log.warning("Audit%s: %s", f" of {finding.input}" if finding.input else "", finding.finding)
        with self.workspace.claimed() as saved:
            with self._watch.stage("features"):
                cohort = self._extraction(self.checked.cohort, cache=True)
                devices.current().wait_for_hosts()  # one that had them cached may be hours ahead
            procedure = Procedure(self.recipe, self._checkpoints, self._watch)
            count = len(self.checked.folds)
            scored = [self._score(procedure, cohort, 0, saved, None)]
            scored += [self._score(procedure, cohort, fold, saved, scored[0]) for fold in range(1, count)]
            if count > 1:
                self._keep(self._fit(procedure, cohort, None, saved.at("final model")), saved)
            record = provenance(self.recipe, cohort) | {
                "resumed_from": saved.found[-1] if saved.found else None,
                "thresholds": [fold["threshold"] for fold in scored],
                "epoch_seconds": [epoch[-1] for fold in scored for epoch in fold["epochs"]],
            }
            self.workspace.publish(
                lambda folder: self._write(folder, scored, saved, record),
                lambda: record | {"seconds": self._watch.stages},
            )

    def _fit(self, procedure: Procedure, cohort: Cohort, fold: int | None, saved: Snapshots) -> Fitted:
        rows, splits = self.checked.training_side(fold)
        log.info("%s: %s, %d samples", self.recipe.name, saved.place[0], len(rows))
        side = digest(["fold", fold, self.recipe.data, self.recipe.outcome])
        memo = {} if self._memo is None else self._memo.setdefault(side, {})
        return procedure.fit(cohort.take(rows), self.checked.labels.take(rows), splits, saved, memo, fold is not None)

    def _score(self, procedure: Procedure, cohort: Cohort, fold: int, saved: Snapshots, first: State | None) -> State:
        folds, place = self.checked.folds, saved.at(f"fold {fold}")
        if (state := place.read()) is None:
            fitted = self._fit(procedure, cohort, fold, place)
            with self._watch.stage("evaluate"):
                state = scoring.score(fitted.model, cohort, folds.test(fold), len(folds), first) | {
                    "epochs": fitted.epochs
                }
            if len(folds) == 1:
                self._keep(fitted, saved)
            place.write(state)
        return state

    def _keep(self, fitted: Fitted, saved: Snapshots) -> None:
        if saved.writes and saved.folder:
            fitted.model.save(saved.folder / "model.kmm")

    def _write(self, folder: Path, scored: list[State], saved: Snapshots, record: dict[str, Any]) -> None:
        checked = self.checked
        curves = [(fold, *epoch[:4]) for fold, found in enumerate(scored) for epoch in found["epochs"]]
        with self._watch.stage("report"):
            write_results(
                folder,
                self.recipe,
                replace(checked.cohort, counts={**checked.cohort.counts, **checked.folds.counts}),
                checked.labels,
                checked.order,
                scored,
                self._checkpoints,
                sites=checked.folds.sites,
                design=list(self._design()),
                sides=pd.DataFrame(self._sides(), columns=["fold", "side", "samples", "patients", "events"]),
                audit=checked.audit,
                curves=pd.DataFrame(curves, columns=["fold", "bag", "epoch", "train", "validation"]),
                provenance=record | {"seconds": dict(self._watch.stages)},
            )
        assert saved.folder is not None
        with writing(self.workspace.folder):
            for path in saved.folder.glob("model*.kmm"):
                shutil.copy(path, folder)

    def _design(self) -> Iterator[str]:
        train = self.recipe.train
        yield self.checked.folds.statement
        chosen = ["the decision threshold"]
        chosen += ["the epoch"] * (train.keeps_best or train.patience is not None)
        chosen += ["the recalibration"] * train.calibrate
        chosen += ["the baselines' settings"] * bool(self.recipe.evaluate.baselines) + ["the blend"] * train.blend
        yield (
            "Imputation, scaling, vocabularies and any graph were fitted on the training side alone. Validation "
            f"patients from that side chose {', '.join(chosen[:-1]) + ' and ' * (len(chosen) > 1) + chosen[-1]}."
        )
        if train.bags > 1:
            yield f"The network is the mean of {train.bags} fits, each validated on patients it did not train on."
        if train.positive_weight != 1:
            yield f"Events had weight {train.positive_weight:g} in training, and the risks were corrected for that."
        if len(self.checked.folds) == 1:
            yield "The saved model is the one that was scored."
        else:
            yield "The saved model was fitted in the same way on all patients; the metrics describe that procedure."

    def _sides(self) -> Iterator[tuple[int, str, int, int, int]]:
        """With bags, the sides of the first."""
        patients, events = self.checked.cohort.patients, happened(self.checked.labels)
        for fold in range(len(self.checked.folds)):
            rows, splits = self.checked.training_side(fold)
            sides = rows[splits[0].train], rows[splits[0].validation], self.checked.folds.test(fold)
            for side, found in zip(("train", "validation", "test"), sides, strict=True):
                yield fold, side, len(found), len(np.unique(patients[found])), int(events[found].sum())


def default_folder(name: str, found: object) -> Path:
    return Path("runs", f"{re.sub(r'[^0-9A-Za-z_]+', '-', name).strip('-')[:60]}-{digest(found)[:8]}")
