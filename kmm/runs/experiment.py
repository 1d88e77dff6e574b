"""One recipe from its checked cohort to its finished folder."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.cache import digest
from kmm.base.snapshots import Snapshots
from kmm.base.state import State
from kmm.base.terminal import Stopwatch, log
from kmm.base.writing import writing
from kmm.model.loading import load
from kmm.model.model import Model
from kmm.network import devices
from kmm.roles.learner import Epoch
from kmm.runs.checking import Checked, SharedWork
from kmm.runs.choices import tuning_tables
from kmm.runs.design import design_in_words
from kmm.runs.fits import fit_side, score_fold
from kmm.runs.planning import developments
from kmm.runs.provenance import identity, provenance
from kmm.runs.results import Results, write_results
from kmm.runs.training import Training
from kmm.runs.tuning import Trial, best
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
        self._kept: Model | None = None
        self._training = Training(checked, watch, shared)
        own = identity(self.recipe, checked.cohort, self._training.checkpoints)
        self.workspace = Workspace(out or default_folder(self.recipe.name, own), own, devices.current().chief)

    def run(self) -> None:
        for finding in self.checked.audit.itertuples():
            log.warning("Audit%s: %s", f" of {finding.input}" if finding.input else "", finding.finding)
        with self.workspace.claimed() as saved:
            cohort = self._training.cohort
            devices.current().wait_for_hosts()  # one that had the features cached may be hours ahead
            repeats = [self._repeat(number, saved) for number in range(self.recipe.evaluate.repeats)]
            scored = repeats[0]
            final = self._fit_final(saved) if len(scored) > 1 else scored[0]
            record = provenance(self.recipe, cohort) | {
                "resumed_from": saved.resumed[-1] if saved.resumed else None,
                "outcome": self._judging.description(),
                "thresholds": self._judging.thresholds([fold for own in repeats for fold in own]),
                "epoch_seconds": [Epoch(*epoch).seconds for fold in scored for epoch in fold["epochs"]],
            }
            if self.recipe.tune:
                record["tuned"] = best(_trials(final)).settings
            self.workspace.publish(
                lambda folder: self._write(folder, repeats, final, saved, record),
                lambda: record | {"seconds": self._watch.stages},
            )

    def _repeat(self, number: int, saved: Snapshots) -> list[State]:
        """Score each fold of a repeat. If there is only one, the first repeat's model is the one that is saved."""
        training = self._training.on(self.checked.repeat(number))
        count, scored = len(training.checked.folds), list[State]()
        for fold in range(count):
            place = (saved.at(f"repeat {number}") if number else saved).at(f"fold {fold}")
            if (state := place.read()) is None:
                model, state = score_fold(training, fold, place)
                if count == 1 and not number:
                    self._keep(model, saved)
                place.write(state)
            scored.append(state)
        return scored

    def _fit_final(self, saved: Snapshots) -> State:
        _, fitted, state = fit_side(self._training, None, saved.at("final model"))
        self._keep(fitted.model, saved)
        return state

    def _keep(self, model: Model, saved: Snapshots) -> None:
        if saved.writes and saved.folder:
            model.save(saved.folder / "model.kmm")
            self._kept = model

    def _write(
        self, folder: Path, repeats: list[list[State]], final: State, saved: Snapshots, record: dict[str, Any]
    ) -> None:
        checked, scored = self.checked, repeats[0]
        epochs = [
            {"fold": fold, **Epoch(*epoch)._asdict()} for fold, state in enumerate(scored) for epoch in state["epochs"]
        ]
        assert saved.folder is not None
        results = Results(
            recipe=self.recipe,
            judging=self._judging,
            order=checked.order,
            scored=scored,
            checkpoints=final["checkpoints"],
            repeats=repeats[1:],
            tuning=tuning_tables(self._searches(repeats, final)),
            design=list(design_in_words(checked)),
            audit=checked.audit,
            developments=developments(checked),
            provenance=record | {"seconds": dict(self._watch.stages)},
            sites=checked.folds.sites,
            sides=[self._sides(fold) for fold in range(len(checked.folds))],
            model=self._kept or load(saved.folder),
            curves=pd.DataFrame(epochs, columns=["fold", "bag", "epoch", "train", "validation"]),
        )
        with self._watch.stage("report"):
            write_results(folder, results)
        with writing(self.workspace.folder):
            for path in saved.folder.glob("model*.kmm"):
                shutil.copy(path, folder)

    def _searches(self, repeats: list[list[State]], final: State) -> dict[str, list[Trial]]:
        """Each fit's trials, under its name in the report."""
        searches = {"Saved model": _trials(final)}
        for number, scored in enumerate(repeats):
            for fold, state in enumerate(scored):
                parts = [f"repeat {number}"] * (len(repeats) > 1) + [f"fold {fold}"] * (len(scored) > 1)
                if state is not final:
                    searches[", ".join(parts).capitalize()] = _trials(state)
        return searches

    def _sides(self, fold: int) -> dict[str, np.ndarray]:
        """The rows on each side of a fold; with bags, those of the first."""
        rows, [first, *_] = self.checked.training_side(fold)
        return {"train": rows[first.train], "validation": rows[first.validation], "test": self.checked.folds.test(fold)}


def _trials(state: State) -> list[Trial]:
    return [Trial(*trial) for trial in state["trials"]]


def default_folder(name: str, identity: object) -> Path:
    return Path("runs", f"{re.sub(r'[^0-9A-Za-z_]+', '-', name).strip('-')[:60]}-{digest(identity)[:8]}")
