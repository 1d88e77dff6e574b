"""One recipe from its checked cohort to its finished folder."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.cache import digest
from kmm.base.snapshots import Snapshots
from kmm.base.state import State
from kmm.base.terminal import Stopwatch, log
from kmm.base.writing import writing
from kmm.features.needs import has_network
from kmm.model.fitting import Fitted
from kmm.network import devices
from kmm.recipe.threshold import needs_validation
from kmm.report.wording import listed
from kmm.roles.learner import Epoch
from kmm.runs import scoring
from kmm.runs.checking import Checked, SharedWork
from kmm.runs.provenance import identity, provenance
from kmm.runs.results import Results, write_results
from kmm.runs.training import Training
from kmm.runs.workspace import Workspace


class Experiment:
    """Fits and scores each fold, fits the model that is saved, and publishes the results.

    Args:
        out: The folder. By default it is named after the recipe and its identity, so that it is never another run's.
        shared: What a study's variants share.
    """

    def __init__(self, checked: Checked, out: Path | None, watch: Stopwatch, shared: SharedWork | None = None) -> None:
        self.checked, self.recipe, self._watch = checked, checked.recipe, watch
        self._judging = checked.judging
        self._training = Training(checked, watch, shared)
        own = identity(self.recipe, checked.cohort, self._training.checkpoints)
        self.workspace = Workspace(out or default_folder(self.recipe.name, own), own, devices.current().chief)

    def run(self) -> None:
        for finding in self.checked.audit.itertuples():
            log.warning("Audit%s: %s", f" of {finding.input}" if finding.input else "", finding.finding)
        with self.workspace.claimed() as saved:
            cohort = self._training.cohort
            devices.current().wait_for_hosts()  # one that had the features cached may be hours ahead
            count = len(self.checked.folds)
            scored = [self._score(0, saved, None)]
            scored += [self._score(fold, saved, scored[0]) for fold in range(1, count)]
            if count > 1:
                self._keep(self._fit(None, saved.at("final model")), saved)
            record = provenance(self.recipe, cohort) | {
                "resumed_from": saved.resumed[-1] if saved.resumed else None,
                "outcome": self._judging.description(),
                "thresholds": self._judging.thresholds(scored),
                "epoch_seconds": [Epoch(*epoch).seconds for fold in scored for epoch in fold["epochs"]],
            }
            self.workspace.publish(
                lambda folder: self._write(folder, scored, saved, record),
                lambda: record | {"seconds": self._watch.stages},
            )

    def _fit(self, fold: int | None, saved: Snapshots) -> Fitted:
        log.info("%s: %s, %d samples", self.recipe.name, saved.place[0], len(self.checked.training_side(fold)[0]))
        return self._training.fit(fold, saved)

    def _score(self, fold: int, saved: Snapshots, first: State | None) -> State:
        folds, place = self.checked.folds, saved.at(f"fold {fold}")
        if (state := place.read()) is None:
            fitted, rows = self._fit(fold, place), folds.test(fold)
            with self._watch.stage("evaluate"):
                cohort, labels = self._training.cohort, self.checked.labels
                state = scoring.score(fitted.model, fitted.baselines, cohort, labels, rows, len(folds), first)
                state["epochs"] = fitted.epochs
            if len(folds) == 1:
                self._keep(fitted, saved)
            place.write(state)
        return state

    def _keep(self, fitted: Fitted, saved: Snapshots) -> None:
        if saved.writes and saved.folder:
            fitted.model.save(saved.folder / "model.kmm")

    def _write(self, folder: Path, scored: list[State], saved: Snapshots, record: dict[str, Any]) -> None:
        checked = self.checked
        epochs = [
            {"fold": fold, **Epoch(*epoch)._asdict()} for fold, state in enumerate(scored) for epoch in state["epochs"]
        ]
        results = Results(
            recipe=self.recipe,
            judging=self._judging,
            order=checked.order,
            scored=scored,
            checkpoints=self._training.checkpoints,
            design=list(self._design()),
            audit=checked.audit,
            provenance=record | {"seconds": dict(self._watch.stages)},
            sites=checked.folds.sites,
            sides=[self._sides(fold) for fold in range(len(checked.folds))],
            curves=pd.DataFrame(epochs, columns=["fold", "bag", "epoch", "train", "validation"]),
        )
        with self._watch.stage("report"):
            write_results(folder, results)
        assert saved.folder is not None
        with writing(self.workspace.folder):
            for path in saved.folder.glob("model*.kmm"):
                shutil.copy(path, folder)

    def _design(self) -> Iterator[str]:
        recipe, train = self.recipe, self.recipe.train
        learners, network = recipe.learners or (), has_network(recipe)
        network_only = network and len({*learners, *recipe.baselines}) == 1
        if len(learners) == 1 and learners[0] in recipe.baselines:
            yield "That learner is among the baselines too. Since it is this model, it has no row of its own there."
        yield self.checked.folds.statement
        choices = {
            "the prediction intervals": self._judging.is_amount,
            "the decision threshold": needs_validation(recipe.evaluate.threshold),
            "the network's epoch": network and (train.keeps_best or train.patience is not None),
            "the recalibration": train.calibrate or not network_only,
            f"any settings that {'the other learners tune' if network else 'a learner tunes'}": not network_only,
            "the blend": len(learners) > 1,
        }
        chosen = [choice for choice, made in choices.items() if made]
        yield (
            "Imputation, scaling, vocabularies and any graph were fitted on the training side alone. Validation "
            f"patients from that side chose {listed(chosen or ['nothing'])}."
        )
        _, splits = self.checked.training_side(0)
        if len({split.validation.tobytes() for split in splits}) > 1:
            yield f"Each learner is the mean of {len(splits)} fits, each validated on patients it did not train on."
        elif network and len(splits) > 1:
            yield f"The network is the mean of {len(splits)} fits, which differ in their seed."
        if network and train.positive_weight != 1:
            yield (
                f"Events had weight {train.positive_weight:g} in the network's training, and its risks were corrected "
                "for that."
            )
        if len(self.checked.folds) == 1:
            yield "The saved model is the one that was scored."
        else:
            yield "The saved model was fitted in the same way on all patients; the metrics describe that procedure."

    def _sides(self, fold: int) -> dict[str, np.ndarray]:
        """The rows on each side of a fold; with bags, those of the first."""
        rows, [first, *_] = self.checked.training_side(fold)
        return {"train": rows[first.train], "validation": rows[first.validation], "test": self.checked.folds.test(fold)}


def default_folder(name: str, identity: object) -> Path:
    return Path("runs", f"{re.sub(r'[^0-9A-Za-z_]+', '-', name).strip('-')[:60]}-{digest(identity)[:8]}")
