"""Types for a plugin's settings, and the means to name and create other plugins."""

from kmm.base.privacy import FEW_PATIENTS
from kmm.base.state import State
from kmm.cohorts.private_summaries import blurred, robust_scale
from kmm.cohorts.splits import Split
from kmm.features.needs import has_network
from kmm.recipe.component import Component, Positive, Rate, Size
from kmm.recipe.creation import create
from kmm.recipe.locations import Folder, Location
from kmm.roles.defaults import Defaults

__all__ = [
    "FEW_PATIENTS", "Component", "Defaults", "Folder", "Location", "Positive", "Rate", "Size", "Split", "State",
    "blurred", "create", "has_network", "robust_scale",
]  # fmt: skip
