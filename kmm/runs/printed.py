"""The saved model as the tables that its report prints."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.private_summaries import shared_quantiles
from kmm.evaluation.groups import count_patients
from kmm.model.equation import CategoryEffect, Equation, NoEquation, NumberEffect, equation_of
from kmm.model.model import Model
from kmm.recipe.threshold import stated_thresholds
from kmm.report.input_ranges import input_ranges
from kmm.report.saved_model import PrintedEquation, SavedModel
from kmm.roles.outcome import Outcome
from kmm.runs.judging import Judging

# Two values of a number are compared at the first of these pairs of quantiles that differ.
_COMPARED = ((0.25, 0.75), (0.05, 0.95), (0.01, 0.99))
_PLOTTED, _POINTS = (0.025, 0.975), 41

# Given what two values add to the scores, the first's effect against the second, by linear predictor.
_Compare = Callable[[np.ndarray, np.ndarray | float], dict[str, float]]


def describe(model: Model, judging: Judging) -> SavedModel:
    """`judging` has the cohort whose usual values the effects are shown at."""
    saved = SavedModel(
        weights=[{"learner": member.learner.title, "weight": member.weight} for member in model.blend.members],
        inputs=input_ranges(model, judging.cohort),
        thresholds={
            name and f"the {judging.noun} {name}": model.thresholds[name]
            for name in judging.shown
            if name in model.thresholds
        },
        groups=stated_thresholds(model.recipe.evaluate.threshold),
        has_graph=model.preparation.graph is not None,
        descent=model.descent,
    )
    try:
        equation = equation_of(model, judging.cohort)
    except NoEquation as reason:
        return replace(saved, without_equation=str(reason))
    if equation is None:
        return saved
    if judging.withheld:
        return replace(saved, without_equation=f"it would name a {judging.noun} that is withheld")
    return replace(saved, equation=_printed(equation, model, judging.cohort))


def _printed(equation: Equation, model: Model, cohort: Cohort) -> PrintedEquation:
    formula, compare = equation.formula, partial(_compared, equation, model.outcome)
    numbers = [effect for effect in equation.effects if isinstance(effect, NumberEffect) and effect.slope.any()]
    intercept = [{"term": "intercept", **formula.intercepts}] if formula.intercepts else []
    reference = model.outcome.predict(equation.intercept[None])
    return PrintedEquation(
        formula=formula,
        coefficients=pd.DataFrame(
            [*intercept, *_terms(equation)], columns=["input", "variable", "term", "level", *formula.predictors]
        ),
        scales=pd.DataFrame(map(_scale, numbers)),
        effects=pd.DataFrame(row for effect in equation.effects for row in _contrasts(effect, compare, cohort)),
        splines=pd.DataFrame(row for effect in numbers for row in _curve(effect, compare, cohort)),
        reference={column: float(values[0]) for column, values in reference.items()},
        filled_by=equation.filled_by,
        dates=[column for spec in model.recipe.inputs.values() for column in getattr(spec, "dates", ())],
    )


def _terms(equation: Equation) -> Iterator[dict[str, Any]]:
    """Each term that adds anything, and each level."""

    def row(source: str, column: str, term: str, scores: np.ndarray, level: str = "") -> Iterator[dict[str, Any]]:
        if scores.any() or term == "level":
            added = {name: weights @ scores for name, weights in equation.formula.predictors.items()}
            yield {"input": source, "variable": column, "term": term, "level": level, **added}

    for source, absent in equation.absent.items():
        for effect in (effect for effect in equation.effects if effect.input == source):
            if isinstance(effect, CategoryEffect):
                for level, scores in effect.levels.items():
                    yield from row(source, effect.column, "level", scores, level)
                yield from row(source, effect.column, "other", effect.other)
            else:
                yield from row(source, effect.column, "u", effect.slope)
                for number, scores in enumerate(effect.bends, 1):
                    yield from row(source, effect.column, f"s{number}", scores)
            yield from row(source, effect.column, "missing", effect.missing)
        yield from row(source, "", "absent", absent)


def _scale(effect: NumberEffect) -> dict[str, Any]:
    row = {"input": effect.input, "variable": effect.column, "centre": effect.centre, "width": effect.width}
    knots = {f"k{number}": knot for number, knot in enumerate(effect.knots, 1)}
    return row | dict(zip(("lowest", "highest"), effect.limits, strict=True)) | knots


def _contrasts(effect: NumberEffect | CategoryEffect, compare: _Compare, cohort: Cohort) -> Iterator[dict[str, Any]]:
    """Each level against the reference, or a high value against a low one. A gap counts if five patients have one."""
    compared = []
    if isinstance(effect, CategoryEffect):
        reference = cohort.name_of(effect.reference)
        levels = {level: scores for level, scores in effect.levels.items() if level != effect.reference}
        compared += [(cohort.name_of(level), reference, compare(scores, 0)) for level, scores in levels.items()]
    else:
        reference = f"{effect.centre:g}"
        if effect.slope.any():
            low, high = effect.pair or _usual_values(effect, cohort)
            compared.append((f"{high:g}", f"{low:g}", compare(*effect.at(np.array([high, low])))))
    values, patients = _column(effect, cohort)
    gaps = count_patients(patients[values.isna()])
    if gaps >= FEW_PATIENTS and effect.missing.any() and reference is not None:
        compared.append(("(missing)", reference, compare(effect.missing, 0)))
    for value, against, effects in compared:
        yield {"input": effect.input, "variable": effect.column, "value": value, "against": against} | effects


def _curve(effect: NumberEffect, compare: _Compare, cohort: Cohort) -> Iterator[dict[str, Any]]:
    low, high = _quantiles(effect, cohort, _PLOTTED)
    if effect.pair or not low < high:
        return
    grid = np.linspace(low, high, _POINTS)
    for value, scores in zip(grid, effect.at(grid), strict=True):
        yield {"input": effect.input, "variable": effect.column, "value": value} | compare(scores, 0)


def _compared(equation: Equation, outcome: Outcome, added: np.ndarray, against: np.ndarray | float) -> dict[str, float]:
    formula = equation.formula
    if formula.ratios:
        return {name: float(np.exp(formula.predictors[name] @ (added - against))) for name in formula.effects}
    scores = np.array([equation.intercept + added, equation.intercept + against])
    value, other = next(iter(outcome.predict(scores).values()))
    return dict.fromkeys(formula.effects, float(value - other))


def _usual_values(effect: NumberEffect, cohort: Cohort) -> tuple[float, float]:
    for shares in _COMPARED:
        low, high = _quantiles(effect, cohort, shares)
        if low < high:
            return low, high
    return float(f"{effect.centre:.4g}"), float(f"{effect.centre + effect.width / 2:.4g}")


def _quantiles(effect: NumberEffect, cohort: Cohort, shares: tuple[float, float]) -> tuple[float, float]:
    """Each is a value that five patients share, or the mean of five, and is rounded to what the report shows."""
    values, patients = _column(effect, cohort)
    numbers = values.to_numpy(float, na_value=np.nan)
    known = np.isfinite(numbers)
    if count_patients(patients[known]) < FEW_PATIENTS:
        return np.nan, np.nan
    low, high = shared_quantiles(numbers[known], patients[known], shares)
    return float(f"{low:.4g}"), float(f"{high:.4g}")


def _column(effect: NumberEffect | CategoryEffect, cohort: Cohort) -> tuple[pd.Series, np.ndarray]:
    records = cohort.inputs[effect.input]
    return records.frame[effect.column], cohort.patients[records.owners]
