"""Types for a plugin's settings, and the means to name and create other plugins."""

from kmm.data.private_summaries import blurred, shared_quantiles
from kmm.recipe.component import Component, Positive, Rate, Size
from kmm.recipe.locations import Folder, Location
from kmm.registry import create
from kmm.roles import FEW_PATIENTS, Defaults, Split, State

__all__ = [
    "FEW_PATIENTS", "Component", "Defaults", "Folder", "Location", "Positive", "Rate", "Size", "Split", "State",
    "blurred", "create", "shared_quantiles",
]  # fmt: skip
