"""Everything that happens before training: reading the cohort, dividing it, and looking for leaks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.writing import require_own, write_csv
from kmm.cohorts.audit.audit import audit
from kmm.cohorts.cohort import Cohort, Labels
from kmm.cohorts.expectations import with_graph, with_levels
from kmm.cohorts.splits import TRAIN, VALIDATION, Folds, Split, hold_out, require_both_classes, validation_splits
from kmm.features.preparation import FittedPreparers
from kmm.model import sourcing
from kmm.model.fitting import FittedLearner
from kmm.model.resolution import check_backend, check_plugins, resolve
from kmm.model.sourcing import Data
from kmm.model.space import with_settings, with_space
from kmm.recipe.component import plain
from kmm.recipe.components import check_names
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe, RecipeLike, as_recipe
from kmm.recipe.tuning import READING
from kmm.roles.learner import Scorer
from kmm.roles.outcome import Outcome
from kmm.runs.judging import Judging
from kmm.runs.rehearsal import require_inputs


@dataclass(frozen=True, eq=False)
class _Read:
    """A cohort with the inputs that it was read for, and the attributes whose types that settled."""

    inputs: Mapping[str, Any]
    features: set[str]
    cohort: Cohort
    order: np.ndarray


@dataclass(frozen=True, eq=False)
class SharedWork:
    """What a study's variants need do only once. Each key is a digest of all that decides its entry.

    Attributes:
        reads: The cohorts that were read, for each source and outcome.
        audits: The audit's findings.
        preparers, learners: What has been fitted on each training side.
    """

    reads: dict[str, list[_Read]] = field(default_factory=dict)
    audits: dict[str, pd.DataFrame] = field(default_factory=dict)
    preparers: dict[str, FittedPreparers] = field(default_factory=dict)
    learners: dict[str, dict[str, FittedLearner]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Checked:
    """A resolved recipe and its cohort, ready to train.

    Attributes:
        cohort: In canonical order. `order` gives each of its samples' place in the data.
        audit: The audit's findings.
        data: As for `kmm.run`.
    """

    recipe: Recipe
    cohort: Cohort
    order: np.ndarray
    labels: Labels
    folds: Folds
    audit: pd.DataFrame
    data: Data = None

    @cached_property
    def judging(self) -> Judging:
        cohort = replace(self.cohort, counts={**self.cohort.counts, **self.folds.counts})
        return Judging(create(self.recipe.target, Outcome), cohort, self.labels)

    def training_side(self, fold: int | None) -> tuple[np.ndarray, list[Split]]:
        """Return the rows that fit a fold's model, or with `None` all rows, and how they divide for validation."""
        patients = self.cohort.patients
        rows = np.arange(len(patients)) if fold is None else self.folds.development(fold, patients)
        supplied = self.folds.of[rows] == VALIDATION
        return rows, validation_splits(patients[rows], self.labels.take(rows), self.recipe.train, supplied)

    def repeat(self, number: int) -> Checked:
        """Return a repeat, in which both seeds are higher by its number. Only repeat 0 measures importance."""
        if not number:
            return self
        seeds = {"train.seed": self.recipe.train.seed, "evaluate.seed": self.recipe.evaluate.seed}
        changes = {place: (seed + number) % 2**31 for place, seed in seeds.items()}
        recipe = self.recipe.override({**changes, "evaluate.explain": False})
        return replace(self, recipe=recipe, folds=hold_out(self.cohort, self.labels, recipe.evaluate))

    def with_settings(self, settings: Mapping[str, Any]) -> Checked:
        """Return the same samples and folds under a trial's settings, with the inputs read again if those changed."""
        recipe, cohort = with_settings(self.recipe, settings, self.cohort, self.labels), self.cohort
        if _reading(recipe) != _reading(self.recipe):
            again = sourcing.read(recipe, self.data)
            if len(again) != len(cohort):
                raise KmmError(f"tune.space: {', '.join(settings)} change the samples. Tune other settings.")
            cohort = replace(cohort, inputs=again.take(self.order).inputs)
        return replace(self, recipe=recipe, cohort=cohort)


def _reading(recipe: Recipe) -> list[Any]:
    return [getattr(spec, key, None) for _, spec in sorted(recipe.inputs.items()) for key in READING]


def cohort(recipe: RecipeLike, data: Data = None, out: str | Path | None = None) -> Cohort:
    """Build a recipe's cohort and its inputs, and train nothing.

    Args:
        recipe: A `Recipe`, a shipped recipe's name or a file. Of a study, the lead is taken.
        data: As for `kmm.run`.
        out: A folder in which to write `samples.csv` (id, patient, label), `flow.csv` and `inputs.csv`.

    Returns:
        The cohort, whose `samples` have gained a `label` column or, with several labels, one for each.

    Raises:
        KmmError: If the data cannot be read, or a file in `out` is not an earlier result of this call.

    Example:
        >>> cohort("recipe.yaml").samples["label"].isin([0, 1]).sum().item()
        300
    """
    recipe = lead_of(as_recipe(recipe))
    check_names(recipe)
    built = sourcing.read(sourcing.located(recipe, data), data)
    judging = judging_of(recipe, built)
    labels = {
        name: own for name, own in judging.outcome.label_columns(judging.labels).items() if name.startswith("label")
    }
    built = replace(built, samples=built.samples.assign(**labels))
    if out is not None:
        inputs = [(name, r.kind, len(r.frame), int((r.lengths == 0).sum())) for name, r in built.inputs.items()]
        tables = {
            "samples.csv": built.samples[["id", "patient", *labels]],
            "flow.csv": pd.DataFrame([*built.flow, *built.counts.items()], columns=["reason", "count"]),
            "inputs.csv": pd.DataFrame(inputs, columns=["input", "kind", "records", "absent"]),
        }
        folder = Path(out).expanduser()
        for name, table in tables.items():
            require_own(folder / name, ",".join(table))
        for name, table in tables.items():
            write_csv(folder / name, table, private="id" in table)
    return built


def judging_of(recipe: Recipe, cohort: Cohort) -> Judging:
    """Read the recipe's outcome in this cohort."""
    outcome = create(sourcing.with_outcome_settled(recipe, cohort).target, Outcome)
    return Judging(outcome, cohort, outcome.labels(cohort))


def each_variant(recipe: Recipe) -> dict[str, Recipe]:
    """A study's variants, its lead first; a plain recipe by itself."""
    names = sorted(recipe.variants, key=lambda name: name != recipe.lead)
    return {name: recipe.variant(name) for name in names} or {recipe.name: recipe}


def lead_of(recipe: Recipe) -> Recipe:
    """A study's lead variant; a plain recipe itself."""
    return next(iter(each_variant(recipe).values()))


def check_recipes(recipes: Mapping[str, Recipe], devices: int = 1) -> None:
    for recipe in recipes.values():
        check_plugins(recipe)
        check_backend(recipe, devices)


def check_variants(variants: Mapping[str, Recipe], data: Data, shared: SharedWork) -> dict[str, Checked]:
    """Check each variant, and that all can be compared with the first."""
    checked = {name: check(variant, data, shared) for name, variant in variants.items()}
    lead, first = next(iter(checked.items()))
    for name, other in checked.items():
        if not _comparable(first, other):
            raise KmmError(
                f"variants.{name}: its samples, labels or folds differ from those of {lead}, so the two cannot be "
                "compared. Keep data, outcome and evaluate the same in all variants."
            )
    return checked


def _comparable(first: Checked, other: Checked) -> bool:
    return (
        first.cohort.samples["id"].equals(other.cohort.samples["id"])
        and np.array_equal(first.labels.event, other.labels.event)
        and np.array_equal(np.asarray(first.labels.amount), np.asarray(other.labels.amount))
        and first.labels.horizon == other.labels.horizon
        and np.array_equal(first.folds.of, other.folds.of)
        and first.recipe.evaluate.repeats == other.recipe.evaluate.repeats
    )


def check(recipe: Recipe, data: Data, shared: SharedWork | None = None, held_out: bool = True) -> Checked:
    """Read, divide and audit the cohort, and resolve the recipe. Without `held_out`, every sample is for training."""
    recipe, shared = sourcing.located(recipe, data), shared or SharedWork()
    cohort, order = _read(recipe, data, shared)
    require_inputs(cohort)
    recipe = sourcing.with_outcome_settled(recipe, cohort)
    outcome = create(recipe.target, Outcome)
    labels = outcome.labels(cohort)
    require_both_classes(labels, "the samples")
    folds = hold_out(cohort, labels, recipe.evaluate) if held_out else Folds(np.full(len(cohort), TRAIN), "")
    _check_evaluation(recipe, cohort, labels)
    inputs = {name: spec.to_plain() | {"prepare": None, "encode": None} for name, spec in recipe.inputs.items()}
    key = digest([recipe.data, recipe.outcome, inputs, plain(recipe.evaluate), plain(recipe.graph)])
    if key not in shared.audits:
        audited = replace(cohort, inputs=with_graph(recipe, cohort))
        shared.audits[key] = audit_views(audited, labels, outcome, folds.of)
    rows = folds.development(0, cohort.patients)
    first_side = cohort.take(rows)
    recipe = with_levels(resolve(recipe, first_side, labels.take(rows)), cohort if len(folds) > 1 else first_side)
    checked = Checked(with_space(recipe, cohort, labels), cohort, order, labels, folds, shared.audits[key], data)
    for repeat in map(checked.repeat, range(recipe.evaluate.repeats)):
        for fold in range(len(folds)):
            repeat.training_side(fold)
    return checked


def audit_views(cohort: Cohort, labels: Labels, outcome: Outcome, folds: np.ndarray) -> pd.DataFrame:
    views = {name: view.labels for name, view in outcome.views(labels).items()}
    return audit(cohort, labels, outcome_columns=outcome.columns, folds=folds, views=views)


def _check_evaluation(recipe: Recipe, cohort: Cohort, labels: Labels) -> None:
    problems = [
        f"evaluate.subsets: the column {name!r} should hold 0 and 1. For other groups, use evaluate.subgroups."
        for name in recipe.evaluate.subsets
        if not cohort.attributes[name].dropna().isin([0, 1]).all()
    ]
    if labels.amount is not None and recipe.evaluate.threshold != "prevalence":
        problems.append(
            f"evaluate.threshold: a {recipe.target.name} outcome predicts an amount, so it has no risk to set a "
            "threshold on. Remove the setting, or predict whether the amount passes a limit as a yes-or-no outcome."
        )
    if problems:
        raise KmmError(*problems)
    for component in (*(recipe.learners or ()), *recipe.baselines):
        create(component, Scorer).check(cohort)


def _read(recipe: Recipe, data: Data, shared: SharedWork) -> tuple[Cohort, np.ndarray]:
    wanted = {name: spec.to_plain() | {"prepare": None, "encode": None} for name, spec in sorted(recipe.inputs.items())}
    attributes, features = set(sourcing.attributes(recipe)), set(sourcing.attributes(recipe, "predict"))
    earlier = shared.reads.setdefault(digest([recipe.data, recipe.outcome]), [])
    for read in earlier:
        same_inputs = all(read.inputs.get(name) == spec for name, spec in wanted.items())
        if same_inputs and attributes <= set(read.cohort.attributes) and features <= read.features:
            return _without(read.cohort, set(read.inputs) - set(wanted)), read.order
    cohort = sourcing.read(recipe, data)
    same = [read.order for read in earlier if len(read.cohort) == len(cohort)]  # variants must get the same folds
    order = same[0] if same else sourcing.canonical_order(recipe, cohort)
    earlier.append(_Read(wanted, features, cohort.take(order), order))
    return earlier[-1].cohort, order


def _without(cohort: Cohort, unwanted: set[str]) -> Cohort:
    return replace(
        cohort,
        inputs={name: records for name, records in cohort.inputs.items() if name not in unwanted},
        late={name: count for name, count in cohort.late.items() if name not in unwanted},
        counts={what: count for what, count in cohort.counts.items() if what.partition(":")[0] not in unwanted},
        notices=tuple(notice for notice in cohort.notices if notice.input not in unwanted),
        settled={
            place: value
            for place, value in cohort.settled.items()
            if not place.startswith(tuple(f"inputs.{name}." for name in unwanted))
        },
    )
