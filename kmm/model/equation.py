"""A model that is one regression on tables, as an equation in the columns' own units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kmm.cohorts.cohort import Cohort
from kmm.evaluation.splines import spline_terms
from kmm.features.preparation import PreparedFeatures, Route
from kmm.model.model import Model
from kmm.recipe.inputs import Table
from kmm.roles.learner import Learner
from kmm.roles.printing import CodedCategory, Coefficients, Formula, ScaledNumber


class NoEquation(Exception):
    """Says why a model cannot be printed."""


@dataclass(frozen=True, eq=False)
class NumberEffect:
    """What a number adds to each score, by way of `u = width * asinh((x - centre) / width)`. At its centre that is 0.

    Attributes:
        slope, bends: The coefficients of `u` and of its spline terms, which have their `knots` on `u`.
        missing: What a gap adds.
        pair: Its two values, if it had only two. The lower is then the centre, and `u = x - centre`.
    """

    input: str
    column: str
    centre: float
    slope: np.ndarray
    missing: np.ndarray
    width: float = np.nan
    limits: tuple[float, float] = (np.nan, np.nan)
    knots: np.ndarray = field(default_factory=lambda: np.empty(0))
    bends: np.ndarray = field(default_factory=lambda: np.empty(0))
    pair: Sequence[float] = ()

    def at(self, values: np.ndarray) -> np.ndarray:
        """Return what each of these values adds to each score."""
        if np.isnan(self.width):
            return np.outer(values - self.centre, self.slope)
        distances = self.width * np.arcsinh((values.clip(*self.limits) - self.centre) / self.width)
        added = np.outer(distances, self.slope)
        if len(self.knots):
            added += (spline_terms(distances, self.knots) - spline_terms(np.zeros(1), self.knots)) @ self.bends
        return added


class CategoryEffect(NamedTuple):
    """What each level, a gap and any other value add to each score. The `reference` level adds 0."""

    input: str
    column: str
    reference: str | None
    levels: Mapping[str, np.ndarray]
    missing: np.ndarray
    other: np.ndarray


@dataclass(frozen=True, eq=False)
class Equation:
    """Scores are `intercept` plus each effect, with all of the model's calibration folded in.

    Attributes:
        absent: By input, what is added beside each column's gap when all of them are empty.
        filled_by: By input, the preparer that fills its gaps before the equation meets them.
    """

    intercept: np.ndarray
    effects: Sequence[NumberEffect | CategoryEffect]
    absent: Mapping[str, np.ndarray]
    filled_by: Mapping[str, str]
    formula: Formula


def equation_of(model: Model, cohort: Cohort) -> Equation | None:
    """Return the equation of a model that is one regression, and `None` for any other. `cohort` is any that it scores.

    Raises:
        NoEquation: For a regression on more than tables' own rows.
    """
    [member, *others] = model.blend.members
    if others or not isinstance(member.learner, Learner) or not member.learner.is_regression:
        return None
    codings = {route.input: _codings(model, route) for route in model.preparation.rows}
    blocks = PreparedFeatures(model.preparation, cohort.take(np.arange(1))).blocks()
    line, raw = member.calibration.then(model.blend.calibration), member.learner.coefficients(blocks)
    bends = {place: line.slope * own for place, own in raw.bends.items()}
    fitted = Coefficients(line(raw.intercept), [line.slope * own for own in raw.slopes], raw.knots, bends)
    positions = {(block.input, block.kind): position for position, block in enumerate(blocks)}

    intercept, effects, absent = fitted.intercept.copy(), [], {}
    for name, spec in model.recipe.inputs.items():
        assert isinstance(spec, Table)
        # A table's numbers follow two features that every input has: 1 if it is there, and the log of its length.
        numbers = fitted.slopes[positions[name, "numbers"]]
        intercept, absent[name] = intercept + numbers[0], -numbers[0]
        order = {column: place for place, column in enumerate(spec.columns)}
        effect: NumberEffect | CategoryEffect
        for coding in sorted(codings[name], key=lambda coding: order[coding.column]):
            if isinstance(coding, CodedCategory):
                effect, moved = _category(model, name, coding, fitted.slopes[positions[name, "categories"]])
            else:
                bend = fitted.bends.get((positions[name, "numbers"], 2 + coding.place))
                effect, moved = _number(model, name, coding, numbers[2:], np.array(fitted.knots), bend)
                absent[name] = absent[name] - (0 if coding.gap_place is None else numbers[2 + coding.gap_place])
            effects.append(effect)
            intercept = intercept + moved
    if (formula := model.outcome.formula(intercept)) is None:
        raise NoEquation(f"the outcome {model.recipe.target.name} gives no formula for its predictions")
    filled_by = {route.input: step.plugin_name for route in model.preparation.rows for step in route.preparers[:-1]}
    return Equation(intercept, effects, absent, filled_by, formula)


def _codings(model: Model, route: Route) -> Sequence[ScaledNumber | CodedCategory]:
    if model.recipe.inputs[route.input].kind != "table":
        raise NoEquation(f"the input {route.input} is no table")
    if route.history:
        raise NoEquation(f"the input {route.input} has a history of earlier rows")
    *earlier, last = route.preparers
    codings = last.codings()
    if codings is None or not all(step.only_fills_gaps for step in earlier):
        raise NoEquation(f"a preparer of the input {route.input} does not say what it makes of each column")
    return codings


def _category(model: Model, name: str, coding: CodedCategory, slopes: np.ndarray) -> tuple[CategoryEffect, np.ndarray]:
    """Return the effect against the commonest level, and what that level adds to the intercept."""
    shares = model.profile.get(name, {}).get(coding.column, {}).get("levels", {})
    reference = max(coding.places, key=lambda level: shares.get(level, 0), default=None)
    base = slopes[coding.other_place if reference is None else coding.places[reference]]
    levels = {level: slopes[place] - base for level, place in coding.places.items()}
    missing, other = slopes[coding.gap_place] - base, slopes[coding.other_place] - base
    return CategoryEffect(name, coding.column, reference, levels, missing, other), base


def _number(
    model: Model, name: str, coding: ScaledNumber, slopes: np.ndarray, knots: np.ndarray, bends: np.ndarray | None
) -> tuple[NumberEffect, np.ndarray]:
    """Return the effect in the column's own unit, and what its centre adds to the intercept."""
    nothing = np.zeros(slopes.shape[1])
    missing = nothing if coding.gap_place is None else slopes[coding.gap_place]
    if not coding.spread:
        return NumberEffect(name, coding.column, coding.centre, nothing, missing), nothing
    parts = name, coding.column, coding.centre, slopes[coding.place] / coding.spread, missing
    if bends is not None and bends.any():
        curved = NumberEffect(*parts, coding.width, coding.limits, knots * coding.spread, bends / coding.spread)
        return curved, spline_terms(np.zeros(1), knots)[0] @ bends
    effect = NumberEffect(*parts, coding.width, coding.limits)
    if pair := model.expectations.get(name, {}).get(coding.column, {}).get("pair"):
        low, high = effect.at(np.array(pair))
        slope = (high - low) / (pair[1] - pair[0])
        return NumberEffect(name, coding.column, pair[0], slope, missing - low, pair=pair), low
    return effect, nothing
