"""Which forms of the features a recipe's learners take, and whether that calls for Keras."""

from kmm.base.registry import lookup
from kmm.recipe.components import components
from kmm.recipe.recipe import Recipe
from kmm.roles.learner import Scorer


def forms_taken(recipe: Recipe) -> set[str]:
    """Return what its learners and baselines take. A recipe that names no learners has the network among them."""
    forms = {"tokens"} if recipe.learners is None else set()
    for component in (*(recipe.learners or ()), *recipe.baselines):
        forms.add(lookup(component.name, Scorer).takes)
    return forms


def has_network(recipe: Recipe) -> bool:
    """Return whether the network is among a recipe's learners or baselines.

    Args:
        recipe: Resolved or not.

    Example:
        >>> has_network(Recipe.load("recipe.yaml")), has_network(Recipe.load("smart"))
        (False, True)
    """
    return "tokens" in forms_taken(recipe)


def is_exported(recipe: Recipe) -> bool:
    """Whether it is an exported model's, in which stand-ins have replaced the network or the frozen encoders."""
    named = (named for named in components(recipe) if named.role in ("learner", "encoder"))
    return any(lookup(component.name).exported for _, component, _ in named)


def needs_keras(recipe: Recipe) -> bool:
    """Whether it has the network, or an encoder, without which no image can be read."""
    if is_exported(recipe):
        return False
    return has_network(recipe) or any(spec.encode or spec.kind == "image" for spec in recipe.inputs.values())
