"""A recipe's variants on the same folds, and their comparison."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.terminal import Stopwatch, log
from kmm.base.writing import write_text
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.whole import Whole
from kmm.jobs.executor import execute
from kmm.jobs.job import Crew
from kmm.model.sourcing import Data, located, may_name_patients
from kmm.network import devices
from kmm.recipe.recipe import Recipe
from kmm.recipe.threshold import stated_thresholds
from kmm.report.study import Heading, write_study
from kmm.report.study_tables import Repeat
from kmm.runs.checking import Checked, SharedWork, check_variants, each_variant
from kmm.runs.experiment import Experiment, default_folder
from kmm.runs.folder import Run
from kmm.runs.provenance import provenance
from kmm.runs.workspace import Workspace


def run_study(recipe: Recipe, data: Data, out: Path | None, overwrite: bool, crew: Crew) -> Path:
    """Check every variant, then run those that have not finished, or with `overwrite` all. Return the folder."""
    watch = Stopwatch()
    with watch.stage("cohort"):
        checked = check_variants(each_variant(recipe), data, SharedWork())
    _require_same_views(checked)
    lead, first = next(iter(checked.items()))
    out = out or default_folder(
        recipe.name, [[variant.recipe.to_dict(), variant.cohort.files] for variant in checked.values()]
    )
    watches = {name: Stopwatch() for name in checked}
    experiments = {name: Experiment(own, out / name, watches[name], len(checked)) for name, own in checked.items()}
    identities = [experiment.workspace.identity for experiment in experiments.values()]
    identity = {part: digest([own[part] for own in identities]) for part in identities[0]}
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
        with ExitStack() as held:
            unfinished = [name for name in experiments if name not in finished]
            execute([experiments[name].begin(held, partial(marks[name].write, {})) for name in unfinished], crew)
        watch.add({name: sum(own.stages.values()) for name, own in watches.items()})

        def write(folder: Path) -> None:
            warnings = {name: checked[name].cohort.warnings for name in recipe.variants}
            heading = Heading(recipe.name, lead, first.cohort.simulated, warnings, first.judging.words)
            _write_comparison(folder, heading, {name: checked[name] for name in recipe.variants}, out)
            private = any(map(may_name_patients, [recipe, *each_variant(recipe).values()]))
            private = private or bool(first.judging.withheld)
            write_text(folder / "recipe.yaml", located(recipe, data).to_yaml(), private)

        places = [f"variant {name}" for name in finished]
        places += filter(None, (Run(out / name).provenance["resumed_from"] for name in checked if workspace.chief))
        record = {"outcome": first.judging.description(), "resumed_from": places[-1] if places else None}
        workspace.publish(write, lambda: provenance(recipe, first.cohort) | record | {"seconds": watch.stages})
    return out


def _require_same_views(checked: Mapping[str, Checked]) -> None:
    (lead, first), *others = checked.items()
    for name, other in others:
        views, other_views = list(first.judging.views), list(other.judging.views)
        if len(views) + len(other_views) > 2 and views != other_views:
            raise KmmError(
                f"variants.{name}: its outcome has other classes, labels or horizons than that of {lead}, so the two "
                "cannot be compared. Keep the outcome the same in all variants."
            )


def _write_comparison(folder: Path, heading: Heading, checked: Mapping[str, Checked], out: Path) -> None:
    """Compare the variants that have finished in `out`."""
    lead, runs = checked[heading.lead], {name: Run(out / name) for name in checked}
    judging, settings, repeats = lead.judging, lead.recipe.evaluate, []
    for number in range(settings.repeats):
        wholes = {name: _read_variant(runs[name], own, number) for name, own in checked.items()}
        views = {
            view: {name: _one_view(runs[name], whole, view, number) for name, whole in wholes.items()}
            for view in judging.shown
            if not judging.is_amount
        }
        variants = next(iter(views.values())) if judging.by_first_view else wholes
        repeats.append(Repeat(variants, views if len(judging.views) > 1 else {}))
    write_study(folder, heading, repeats, settings.seed, stated_thresholds(settings.threshold))


def _read_variant(run: Run, checked: Checked, repeat: int) -> Whole:
    """Join one repeat of a finished run's predictions to its cohort's labels, in the cohort's order."""
    folds, table = checked.repeat(repeat).folds, run.predictions
    rows, table = np.flatnonzero(folds.of >= 0), table[table["repeat"] == repeat] if "repeat" in table else table
    table = table.take(checked.order[rows].argsort().argsort())  # the file is in the data's order
    labels = checked.judging.outcome.label_columns(checked.labels)
    others = ["id", "patient", "repeat", "fold", "spread", "site", *labels]
    predictions = {column: table[column].to_numpy() for column in table if column not in others}
    return checked.judging.whole(rows, predictions, folds.of[rows], folds.sites)


def _one_view(run: Run, whole: Whole, name: str, repeat: int) -> HeldOut:
    thresholds = run.provenance["thresholds"]
    by_fold = np.reshape(thresholds[name] if len(whole.views) > 1 else thresholds, (-1, whole.folds.max() + 1))[repeat]
    view = whole.views[name] if len(whole.views) > 1 else next(iter(whole.views.values()))
    risks = view.risks(whole.predictions)
    held_out = HeldOut(view.labels, risks, whole.patients, whole.folds, by_fold[whole.folds], sites=whole.sites)
    return held_out.take(np.flatnonzero(held_out.observed.known))
