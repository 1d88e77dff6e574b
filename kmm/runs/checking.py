"""Everything that happens before training: reading the cohort, dividing it, and looking for leaks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
from kmm.cohorts.splits import VALIDATION, Folds, Split, hold_out, require_both_classes, validation_splits
from kmm.features.preparation import Memo
from kmm.model import sourcing
from kmm.model.resolution import check_backend, check_names, check_plugins, resolve
from kmm.model.sourcing import Data
from kmm.recipe.component import plain
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe, RecipeLike, as_recipe
from kmm.runs.rehearsal import rehearse, require_inputs


@dataclass(frozen=True, eq=False)
class Checked:
    """A resolved recipe and its cohort, ready to train.

    Attributes:
        cohort: In canonical order. `order` gives each of its samples' place in the data.
        audit: The audit's findings.
    """

    recipe: Recipe
    cohort: Cohort
    order: np.ndarray
    labels: Labels
    folds: Folds
    audit: pd.DataFrame

    def training_side(self, fold: int | None) -> tuple[np.ndarray, list[Split]]:
        """Return the rows that fit a fold's model, or with `None` all rows, and how they divide for validation."""
        patients = self.cohort.patients
        rows = np.arange(len(patients)) if fold is None else self.folds.development(fold, patients)
        supplied = self.folds.of[rows] == VALIDATION
        return rows, validation_splits(patients[rows], self.labels.take(rows), self.recipe.train, supplied)


def validate(recipe: RecipeLike, data: Data = None) -> pd.DataFrame:
    """Check a recipe and its data without training. Raise `KmmError` with the problems, or return the audit's findings.

    Every variant's pretrained weights are fetched, and its network is built. A recipe that names no data, and is given
    none, is checked by itself.

    The findings' `attrs` hold the number of `samples`, those `excluded` by each rule, and the `counts` of what reading
    converted or left out.
    """
    recipe = as_recipe(recipe)
    variants = each_variant(recipe)
    check_recipes(variants)
    if data is None and "folder" not in recipe.data:
        return pd.DataFrame(columns=["check", "input", "finding"])
    checked = check_variants(variants, data, {})
    for name, variant in checked.items():
        try:
            rehearse(variant.recipe, variant.cohort, variant.training_side(0)[0])
        except KmmError as error:
            place = f"variants.{name}: " if recipe.variants else ""
            raise KmmError(*(place + problem for problem in error.problems)) from None
    cohorts = [variant.cohort for variant in checked.values()]
    findings = pd.concat([variant.audit for variant in checked.values()]).drop_duplicates(ignore_index=True)
    findings.attrs = {
        "samples": len(cohorts[0]),
        "excluded": {reason: count for reason, count in cohorts[0].flow if count},
        "counts": {what: count for read in cohorts for what, count in read.counts.items() if count},
    }
    return findings


def cohort(recipe: RecipeLike, data: Data = None, out: str | Path | None = None) -> Cohort:
    """Build a recipe's cohort and its inputs, and train nothing. Its `samples` gain a `label` column.

    With `out`, write `samples.csv` (id, patient, label), `flow.csv` and `inputs.csv` there.
    """
    recipe = next(iter(each_variant(as_recipe(recipe)).values()))
    check_names(recipe)
    found = sourcing.read(sourcing.located(recipe, data), data)
    found = replace(found, samples=found.samples.assign(label=create(recipe.target).labels(found).event))
    if out is not None:
        inputs = [(name, r.kind, len(r.frame), int((r.lengths == 0).sum())) for name, r in found.inputs.items()]
        tables = {
            "samples.csv": found.samples[["id", "patient", "label"]],
            "flow.csv": pd.DataFrame([*found.flow, *found.counts.items()], columns=["reason", "count"]),
            "inputs.csv": pd.DataFrame(inputs, columns=["input", "kind", "records", "absent"]),
        }
        for name, table in tables.items():
            require_own(Path(out, name), ",".join(table))
        for name, table in tables.items():
            write_csv(Path(out, name), table, private="id" in table)
    return found


def each_variant(recipe: Recipe) -> dict[str, Recipe]:
    """A study's variants, its lead first; a plain recipe by itself."""
    names = sorted(recipe.variants, key=lambda name: name != recipe.lead)
    return {name: recipe.variant(name) for name in names} or {recipe.name: recipe}


def check_recipes(recipes: Mapping[str, Recipe], devices: int = 1) -> None:
    for recipe in recipes.values():
        check_plugins(recipe)
        check_backend(recipe, devices)


def check_variants(variants: Mapping[str, Recipe], data: Data, memo: Memo) -> dict[str, Checked]:
    """Check each variant, and that all can be compared with the first."""
    checked = {name: check(variant, data, memo) for name, variant in variants.items()}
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
        and first.labels.horizon == other.labels.horizon
        and np.array_equal(first.folds.of, other.folds.of)
    )


def check(recipe: Recipe, data: Data, memo: Memo) -> Checked:
    """Read, divide and audit the cohort. Variants that share `memo` read each input once."""
    recipe = sourcing.located(recipe, data)
    outcome = create(recipe.target)
    found, order = _read(recipe, data, memo)
    require_inputs(found)
    labels = outcome.labels(found)
    require_both_classes(labels.event, "the samples")
    folds = hold_out(found, labels, recipe.evaluate)
    _check_evaluation(recipe, found, labels)
    key = digest(["audit", list(map(id, found.inputs.values())), plain(recipe.evaluate), plain(recipe.graph)])
    if key not in memo:
        audited = replace(found, inputs=with_graph(recipe, found))
        memo[key] = audit(audited, labels, outcome_columns=outcome.columns, folds=folds.of)
    rows = folds.development(0, found.patients)
    first_side = found.take(rows)
    recipe = with_levels(resolve(recipe, first_side, labels.take(rows)), first_side if len(folds) == 1 else found)
    checked = Checked(recipe, found, order, labels, folds, memo[key])
    for fold in range(len(folds)):
        checked.training_side(fold)
    return checked


def _check_evaluation(recipe: Recipe, found: Cohort, labels: Labels) -> None:
    settings = recipe.evaluate
    problems = [
        f"evaluate.subsets: the column {name!r} should hold 0 and 1. For other groups, use evaluate.subgroups."
        for name in settings.subsets
        if not found.attributes[name].dropna().isin([0, 1]).all()
    ]
    problems += [
        f"evaluate.baselines: {baseline.name} does not suit a {recipe.target.name} outcome. Set baselines to true."
        for baseline in (() if isinstance(settings.baselines, bool) else settings.baselines)
        if not create(baseline).suits(labels)
    ]
    if problems:
        raise KmmError(*problems)
    for baseline in () if isinstance(settings.baselines, bool) else settings.baselines:
        create(baseline).check(found)


@dataclass(frozen=True, eq=False)
class _Read:
    """A cohort with the inputs that it was read for, and the attributes whose types that settled."""

    inputs: Mapping[str, Any]
    features: set[str]
    cohort: Cohort
    order: np.ndarray


def _read(recipe: Recipe, data: Data, memo: Memo) -> tuple[Cohort, np.ndarray]:
    def records(name: str) -> dict[str, Any]:
        return recipe.inputs[name].to_plain() | {"prepare": None, "encode": None}

    wanted = {name: records(name) for name in sorted(recipe.inputs)}
    attributes, features = set(sourcing.attributes(recipe)), set(sourcing.attributes(recipe, "predict"))
    earlier: list[_Read] = memo.setdefault(digest(["cohort", recipe.data, recipe.outcome]), [])
    for read in earlier:
        same_inputs = all(read.inputs.get(name) == spec for name, spec in wanted.items())
        if same_inputs and attributes <= set(read.cohort.attributes) and features <= read.features:
            return _only(read.cohort, set(read.inputs) - set(wanted)), read.order
    found = sourcing.read(recipe, data)
    same = [read.order for read in earlier if len(read.cohort) == len(found)]  # variants must get the same folds
    order = same[0] if same else sourcing.canonical_order(recipe, found)
    earlier.append(_Read(wanted, features, found.take(order), order))
    return earlier[-1].cohort, order


def _only(found: Cohort, unwanted: set[str]) -> Cohort:
    return replace(
        found,
        inputs={name: records for name, records in found.inputs.items() if name not in unwanted},
        late={name: count for name, count in found.late.items() if name not in unwanted},
        counts={what: count for what, count in found.counts.items() if what.partition(":")[0] not in unwanted},
        notices=tuple(notice for notice in found.notices if notice.input not in unwanted),
        settled={
            place: value
            for place, value in found.settled.items()
            if not place.startswith(tuple(f"inputs.{name}." for name in unwanted))
        },
    )
