"""One recipe from its checked cohort to its finished folder."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.cache import digest
from kmm.base.snapshots import Snapshots
from kmm.base.state import State
from kmm.base.terminal import Stopwatch, log
from kmm.base.writing import writing
from kmm.jobs import machine
from kmm.jobs.executor import Goal
from kmm.jobs.job import Job, Plan
from kmm.model.loading import load
from kmm.model.model import Model
from kmm.network import devices
from kmm.roles.learner import Epoch
from kmm.runs.checking import Checked
from kmm.runs.choices import tuning_tables
from kmm.runs.design import design_in_words
from kmm.runs.fits import Done, Trial, fit_side
from kmm.runs.planning import developments
from kmm.runs.provenance import identity, provenance
from kmm.runs.results import Results, write_results
from kmm.runs.training import Ready, Training
from kmm.runs.tuning import best, tuned
from kmm.runs.workspace import Workspace


class Experiment:
    """Fits and scores each fold, fits the model that is saved, and publishes the results.

    Args:
        out: The folder. By default it is named after the recipe and its identity, so that it is never another run's.
        variants: How many its study has. They share the cores, and what they have fitted.
    """

    def __init__(self, checked: Checked, out: Path | None, watch: Stopwatch, variants: int = 1) -> None:
        self.checked, self.recipe, self._watch, self._variants = checked, checked.recipe, watch, variants
        self._judging = checked.judging
        self._kept: Model | None = None
        self._training = Training(checked, watch)
        own = identity(self.recipe, checked.cohort, self._training.checkpoints)
        self.workspace = Workspace(out or default_folder(self.recipe.name, own), own, devices.current().chief)

    def begin(self, held: ExitStack, then: Callable[[], None] | None = None) -> Goal:
        """Claim the folder, at most for as long as `held`, and return the jobs that fill it. `then` is called last."""
        for finding in self.checked.audit.itertuples():
            log.warning("Audit%s: %s", f" of {finding.input}" if finding.input else "", finding.finding)
        claim = held.enter_context(ExitStack())
        saved, count, plans = claim.enter_context(self.workspace.claimed()), len(self.checked.folds), []
        fits = self._variants * (self.recipe.evaluate.repeats * count + (count > 1))
        ready = self._training.ready(crowded=fits >= machine.cores())
        devices.current().wait_for_hosts()  # one that had the features cached may be hours ahead
        for number in range(self.recipe.evaluate.repeats):
            own, place = replace(ready, checked=self.checked.repeat(number)), saved.at(f"repeat {number}")
            for fold in range(count):
                # If there is only one fold, the first repeat's model is the one that is saved.
                is_saved = count == 1 and not number
                plans.append(self._side(own, fold, (place if number else saved).at(f"fold {fold}"), is_saved))
        if count > 1:
            plans.append(self._side(ready, None, saved.at("final model"), is_saved=True))

        def finish(states: list[State]) -> None:
            repeats = [states[count * number :][:count] for number in range(self.recipe.evaluate.repeats)]
            with claim:
                self._publish(repeats, states[-1 if count > 1 else 0], saved)
            self._kept = None
            if then:
                then()

        return Goal(plans, 1 + (self.recipe.tune.trials if self.recipe.tune else 0), finish)

    def _side(self, ready: Ready, fold: int | None, saved: Snapshots, is_saved: bool) -> Plan[State]:
        """Tune, if the recipe says so, and fit a fold's model or, with `None`, that of all samples."""
        if (state := saved.read()) is not None:
            return state
        ready, trials = yield from tuned(ready, fold, saved, self._watch)

        def receive(done: Done) -> State:
            self._watch.add(done.seconds)
            if done.model and saved.writes and saved.folder:
                done.model.save(saved.folder / "model.kmm")
                self._kept = done.model
            return done.state | {"trials": trials}

        patients = ready.checked.cohort.patients
        samples = len(patients if fold is None else ready.checked.folds.development(fold, patients))
        title = f"{self.recipe.name}: {', '.join(saved.place)}, {samples} samples"
        work = partial(fit_side, ready, fold, in_study=self._variants > 1, with_model=is_saved)
        [state] = yield [Job(title, work, saved, saved.place, receive)]
        return state

    def _publish(self, repeats: list[list[State]], final: State, saved: Snapshots) -> None:
        record = provenance(self.recipe, self.checked.cohort) | {
            "resumed_from": saved.resumed[-1] if saved.resumed else None,
            "outcome": self._judging.description(),
            "thresholds": self._judging.thresholds([fold for own in repeats for fold in own]),
            "epoch_seconds": [Epoch(*epoch).seconds for fold in repeats[0] for epoch in fold["epochs"]],
        }
        if record["backend"]:
            record["devices"] = final["devices"]
        if self.recipe.tune:
            record["tuned"] = best(_trials(final)).settings
        self.workspace.publish(
            lambda folder: self._write(folder, repeats, final, saved, record),
            lambda: record | {"seconds": self._watch.stages},
        )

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
