"""The role that fills a recipe's gaps."""

from collections.abc import Mapping
from typing import Any, ClassVar

from kmm.base.plugin import Plugin
from kmm.cohorts.cohort import Cohort, Labels
from kmm.recipe.recipe import Recipe


class Defaults(Plugin):
    """Fills the gaps in a recipe, so that the core need know no plugin by name.

    Attributes:
        bridges: The preparer or encoder that leads on from each form, when a chain to the network does not say.
        row_bridges: The preparer that leads from each kind of records to a form that can be a row of features.
        image_reader: The plugin whose static method `picture` opens an image file as a Pillow image, for a page.

    Example:
        >>> from kmm.toolkit.settings import Defaults, create
        >>> create("defaults", Defaults).bridges["events"]
        'bins'
    """

    role = "defaults"
    bridges: ClassVar[Mapping[str, str]]
    row_bridges: ClassVar[Mapping[str, str]]
    image_reader: ClassVar[str]

    def choose(self, recipe: Recipe, cohort: Cohort, labels: Labels) -> Mapping[str, Any]:
        """Return a recipe's worth of values, of which only those that `recipe` leaves out are used.

        Its `learners` are those that the baselines are blended with, and unsuitable baselines are passed over.

        Args:
            recipe: The user's recipe, with what reading settled.
            cohort: The first training side's samples, so that no default depends on its held-out rows.
            labels: Their labels.

        Returns:
            The blocks `inputs`, `fusion`, `learners`, `train` and `evaluate`, as plain values.
        """
        raise NotImplementedError

    def space(self, recipe: Recipe) -> Mapping[str, Any]:
        """Return the `tune.space` for a resolved recipe that gives none."""
        return {}
