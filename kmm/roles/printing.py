"""What a preparer, a learner and an outcome each tell of themselves, so that a regression can be printed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np


class ScaledNumber(NamedTuple):
    """How a table's column `x` becomes the feature `width * asinh((x - centre) / width) / spread`, or 0 in a gap.

    Attributes:
        column: The column's name.
        place: The feature's column among the prepared `numbers`.
        centre: The value whose feature is 0.
        spread: 0 for a column that is ignored.
        width: How far from the centre the feature is nearly straight.
        limits: The least and the most that `x` counts as.
        gap_place: The column that is 1 where `x` is missing, if there is one.

    Example:
        >>> ScaledNumber("age", place=0, centre=60.0, spread=10.0, width=20.0, limits=(-140.0, 260.0)).gap_place is None
        True
    """

    column: str
    place: int
    centre: float
    spread: float
    width: float
    limits: tuple[float, float]
    gap_place: int | None = None


class CodedCategory(NamedTuple):
    """Which column of the input's one-hot block of categories stands for each value of a table's column.

    Attributes:
        column: The table's column.
        places: The place of each level.
        gap_place: That of a missing value.
        other_place: That of any other value.

    Example:
        >>> CodedCategory("sex", places={"f": 2, "m": 3}, gap_place=0, other_place=1).places["m"]
        3
    """

    column: str
    places: Mapping[str, int]
    gap_place: int
    other_place: int


class Coefficients(NamedTuple):
    """Scores that are a sum over the features. The last axis of each array runs over the scores.

    Attributes:
        intercept: The scores when every feature is 0.
        slopes: For each block, a row for each of its one-hot columns.
        knots: Those of the splines, on the features' scale.
        bends: By block and column, a row for each of the `spline_terms` of that feature at the `knots`.

    Example:
        >>> import numpy as np
        >>> Coefficients(intercept=np.array([-2.0]), slopes=[np.array([[0.5], [0.1]])]).bends
        {}
    """

    intercept: np.ndarray
    slopes: Sequence[np.ndarray]
    knots: Sequence[float] = ()
    bends: Mapping[tuple[int, int], np.ndarray] = {}


class Formula(NamedTuple):
    """The way from linear predictors to an outcome's predictions.

    Attributes:
        predictors: By name, such as `lp`, what each of the scores adds to it.
        intercepts: Their values for the reference patient, unless the baseline holds those.
        lines: Arithmetic on the predictors, which gives the columns of a prediction.
        effects: For the predictors whose differences mean something, what the report calls them.
        ratios: Whether their exponentials are ratios. If not, the change in the first predicted column is shown.
        baseline: The columns of a table that the lines refer to.

    Example:
        >>> import numpy as np
        >>> Formula({"lp": np.ones(1)}, {"lp": -2.0}, ["risk = 1 / (1 + exp(-lp))"], {"lp": "Odds ratio"}).ratios
        True
    """

    predictors: Mapping[str, np.ndarray]
    intercepts: Mapping[str, float]
    lines: Sequence[str]
    effects: Mapping[str, str]
    ratios: bool = True
    baseline: Mapping[str, np.ndarray] = {}
