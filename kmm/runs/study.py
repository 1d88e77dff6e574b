"""A recipe's variants on the same folds, and their comparison."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from kmm.base.cache import digest
from kmm.base.terminal import Stopwatch, log
from kmm.base.writing import write_text
from kmm.cohorts.cohort import Labels
from kmm.evaluation.held_out import HeldOut
from kmm.model.sourcing import Data, located, may_name_patients
from kmm.network import devices
from kmm.recipe.recipe import Recipe
from kmm.report.study import write_study
from kmm.runs.checking import Checked, SharedWork, check_variants, each_variant
from kmm.runs.experiment import Experiment, default_folder
from kmm.runs.folder import Run
from kmm.runs.provenance import provenance
from kmm.runs.workspace import Workspace


def run_study(recipe: Recipe, data: Data, out: Path | None, overwrite: bool) -> Path:
    """Check every variant, then run those that have not finished, or with `overwrite` all. Return the folder."""
    shared = SharedWork()
    watch = Stopwatch()
    with watch.stage("cohort"):
        checked = check_variants(each_variant(recipe), data, shared)
    lead, first = next(iter(checked.items()))
    out = out or default_folder(
        recipe.name, [[found.recipe.to_dict(), found.cohort.files] for found in checked.values()]
    )
    experiments = {name: Experiment(found, out / name, Stopwatch(), shared) for name, found in checked.items()}
    identities = [experiment.workspace.identity for experiment in experiments.values()]
    identity = {part: digest([found[part] for found in identities]) for part in identities[0]}
    workspace = Workspace(out, identity, devices.current().chief)
    finished = [name for name, experiment in experiments.items() if experiment.workspace.holds_this_run(overwrite)]
    if workspace.holds_this_run(overwrite) and len(finished) == len(experiments) and not overwrite:
        log.warning("This study has already finished in %s, and is not repeated.", out)
        workspace.tidy()
        return out

    with workspace.claimed() as saved:
        # An interrupted study goes on where it stopped, even with `overwrite`.
        marks = {name: saved.at(f"variant {number}") for number, name in enumerate(experiments)}
        finished = [name for name in finished if not overwrite or marks[name].read() is not None]
        for name in list(experiments):
            with watch.stage(name):
                experiment = experiments.pop(name)
                if name not in finished:
                    experiment.run()
                    marks[name].write({})

        def write(folder: Path) -> None:
            held_out = {name: _held_out(Run(out / name), first) for name in recipe.variants}
            warnings = {name: checked[name].cohort.warnings for name in recipe.variants}
            seed = first.recipe.evaluate.seed
            write_study(folder, recipe.name, held_out, lead, first.cohort.simulated, seed, warnings)
            private = any(map(may_name_patients, [recipe, *each_variant(recipe).values()]))
            write_text(folder / "recipe.yaml", located(recipe, data).to_yaml(), private)

        places = [f"variant {name}" for name in finished]
        places += filter(None, (Run(out / name).provenance["resumed_from"] for name in checked if workspace.chief))
        resumed = {"resumed_from": places[-1] if places else None}
        workspace.publish(write, lambda: provenance(recipe, first.cohort) | resumed | {"seconds": watch.stages})
    return out


def _held_out(run: Run, lead: Checked) -> HeldOut:
    table, horizon = run.predictions, lead.labels.horizon
    folds = table["fold"].to_numpy()
    return HeldOut(
        labels=Labels(table["label"].to_numpy(), table["time"].to_numpy(float) if "time" in table else None, horizon),
        risks=table["risk"].to_numpy(),
        patients=pd.factorize(table["patient"], sort=True)[0],
        folds=folds,
        thresholds=np.array(run.provenance["thresholds"])[folds],
        sites=lead.folds.sites,
    )
