"""The plugins that a recipe names. Nothing heavy is imported here, so that a typing slip is reported at once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kmm.base import registry
from kmm.base.errors import KmmError
from kmm.recipe.component import Component
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe

TASK = "task"
"""The setting in which any source names its task."""


class Named(NamedTuple):
    """A plugin with its place in the recipe, and the role that the place needs."""

    place: str
    component: Component
    role: str


def components(recipe: Recipe) -> Iterator[Named]:
    """Yield every plugin that the recipe names."""
    yield Named("data", recipe.source, "source")
    if task := recipe.data.get(TASK):
        yield Named(f"data.{TASK}", _task(task), "task")
    yield Named("outcome", recipe.target, "outcome")
    for name, spec in recipe.inputs.items():
        yield from (Named(f"inputs.{name}.prepare", step, "preparer") for step in spec.prepare or ())
        yield from (Named(f"inputs.{name}.encode", step, "encoder") for step in spec.encode or ())
    if recipe.fusion:
        yield Named("fusion", recipe.fusion, "fusion")
    yield from (Named("learners", learner, "learner") for learner in recipe.learners or ())
    yield from (Named("evaluate.baselines", baseline, "learner") for baseline in recipe.baselines)


def _task(written: object) -> Component:
    try:
        return Component.of(written)
    except ValueError as error:
        raise KmmError(f"data.{TASK}: {error}.") from None


def check_names(recipe: Recipe) -> None:
    """Refuse names that no package offers. This imports no plugin."""
    check_settings(named for named in components(recipe) if not registry.knows(named.component.name))


def check_settings(plugins: Iterable[Named]) -> None:
    """Refuse every wrong name, role and setting at once."""
    problems = []
    for place, component, role in plugins:
        try:
            create(component, role)
        except KmmError as error:
            problems += [f"{place}: {problem}" for problem in error.problems]
    if problems:
        raise KmmError(*problems)
