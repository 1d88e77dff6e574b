"""Restricted cubic splines, which let a regression bend with each measurement."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.printing import Coefficients, spline_terms
from kmm.toolkit.settings import State

# Numbers arrive centred on their median and in units of their spread, so these lie near Harrell's four knots: the 5th,
# 35th, 65th and 95th percentiles. Fixed knots are no patient's own value.
KNOTS = np.array([-1.6, -0.4, 0.4, 1.6])
CURVES = "(curves)"
_FEWEST_VALUES = 10
# Among more measurements than this, there is no hope of learning each one's shape.
_MOST_CURVES = 300


def learn_curves(blocks: Sequence[kmm.FeatureBlock]) -> list[State]:
    """Choose the columns that may bend. A curve holds only what a line cannot, so that it can shrink to one."""
    curves = []
    for position, block in enumerate(blocks):
        for column, values in enumerate(block.matrix.T if block.kind == "numbers" else ()):
            if len(np.unique(values)) >= _FEWEST_VALUES:
                curves.append({"block": position, "column": column})
    if len(curves) > _MOST_CURVES:
        return []
    for curve in curves:
        terms = _terms(blocks[curve["block"]].matrix[:, curve["column"]])
        orthogonal, triangle = np.linalg.qr(terms)
        sizes = np.abs(np.diag(triangle)) / np.sqrt(len(terms))
        # Where the values reach past too few knots, a term only repeats the others.
        curve["transform"] = np.linalg.pinv(terms, 1e-6) @ orthogonal[:, 2:][:, sizes[2:] > 1e-3] * np.sqrt(len(terms))
    return curves


def count_curve_parameters(columns: Sequence[pd.Series]) -> int:
    """Return how many terms `learn_curves` would add for a table's columns, at most."""
    curves = sum(values.dtype.kind == "f" and values.nunique() >= _FEWEST_VALUES for values in columns)
    return curves * (len(KNOTS) - 2) if curves <= _MOST_CURVES else 0


def with_curves(blocks: Sequence[kmm.FeatureBlock], curves: Sequence[State]) -> list[kmm.FeatureBlock]:
    """Return the blocks and then one of the curves, which counts as an input of its own and so has its own penalty."""
    if not curves:
        return list(blocks)
    columns = [curve["transform"].T @ _terms(blocks[curve["block"]].matrix[:, curve["column"]]).T for curve in curves]
    return [*blocks, kmm.FeatureBlock(CURVES, "numbers", np.vstack(columns, dtype=np.float32).T)]


def unfolded(blocks: Sequence[kmm.FeatureBlock], curves: Sequence[State], weights: np.ndarray) -> Coefficients:
    """Turn the weights of `with_curves`'s columns, and last the intercept, into those of the plain spline terms."""
    sizes = [block.one_hot().shape[1] for block in blocks] + [curve["transform"].shape[1] for curve in curves]
    *parts, [intercept] = np.split(weights.reshape(len(weights), -1).copy(), np.cumsum(sizes))
    slopes, bends = parts[: len(blocks)], {}
    for curve, own in zip(curves, parts[len(blocks) :], strict=True):
        constant, slope, *bend = curve["transform"] @ own
        intercept += constant
        slopes[curve["block"]][curve["column"]] += slope
        bends[curve["block"], curve["column"]] = np.array(bend)
    return Coefficients(intercept, slopes, KNOTS.tolist(), bends)


def _terms(values: np.ndarray) -> np.ndarray:
    """A constant, the values, and two cubic terms that are straight beyond the outer knots."""
    values = values.astype(float)
    return np.vstack([np.ones(len(values)), values, spline_terms(values, KNOTS).T]).T
