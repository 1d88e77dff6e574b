"""The settings that `tune` searches, and the recipe that each choice among them makes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kmm.base.errors import KmmError
from kmm.base.registry import lookup
from kmm.cohorts.cohort import Cohort, Labels
from kmm.model.resolution import check_backend, check_plugins, resolve
from kmm.recipe.component import plain
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe
from kmm.recipe.tuning import Span, Tune
from kmm.roles.defaults import Defaults
from kmm.roles.learner import Scorer


def with_space(recipe: Recipe, cohort: Cohort, labels: Labels) -> Recipe:
    """Write out a resolved recipe's space, and refuse it unless every choice and each end of a range can be used."""
    if recipe.tune is None:
        return recipe
    spans = recipe.tune.space or Tune(space=create("defaults", Defaults).space(recipe)).space
    if not spans:
        raise KmmError("tune: kmm knows of no setting to search for these learners. Name some under tune.space.")
    space, problems = {}, []
    for place, span in spans.items():
        try:
            space[place] = _checked(recipe, place, span, cohort, labels)
        except KmmError as error:
            problems += [f"tune.space.{place}: {problem.removeprefix(f'{place}: ')}" for problem in error.problems]
    if problems:
        raise KmmError(*problems)
    return Recipe.from_dict(recipe.to_dict() | {"tune": {"trials": recipe.tune.trials, "space": space}})


def with_settings(recipe: Recipe, settings: Mapping[str, Any], cohort: Cohort, labels: Labels) -> Recipe:
    """Return a resolved recipe with these values, and without its `tune` block."""
    changed = recipe.override({"tune": None, **settings})
    for name, spec in changed.inputs.items():
        listed = getattr(recipe.inputs[name], "columns", ())
        if others := [column for column in getattr(spec, "columns", ()) if column not in listed]:
            raise KmmError(f"inputs.{name}.columns does not list {others[0]!r}. List all that a trial may use there.")
    # A learner that is a baseline too stays one fit.
    tuned = dict(zip(recipe.learners or (), changed.learners or (), strict=True))
    changed = changed.override({"evaluate.baselines": [tuned.get(own, own) for own in recipe.baselines] or False})
    check_plugins(changed)
    check_backend(changed)
    return resolve(changed, cohort, labels)


def _checked(recipe: Recipe, place: str, span: Span, cohort: Cohort, labels: Labels) -> dict[str, Any]:
    """Return the span in plain values. A range has integers for ends if the setting takes only those."""
    network = any(lookup(learner.name, Scorer).takes == "tokens" for learner in recipe.learners or ())
    if place.split(".")[0] in ("train", "fusion", "graph") and not network:
        raise KmmError("only the network has this setting, and it is not among the learners. Remove it.")
    for value in span.choices or (span.low, span.high):
        with_settings(recipe, {place: value}, cohort, labels)
    if span.choices:
        return plain(span)
    assert span.low is not None and span.high is not None
    kind: type[int | float] = float
    if span.low % 1 == span.high % 1 == 0:
        try:
            with_settings(recipe, {place: span.low + 0.5}, cohort, labels)
        except KmmError:
            kind = int
    return plain(span) | {"low": kind(span.low), "high": kind(span.high)}
