"""The Gaussian kernel on scaled features, and the distance within which two samples are neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kmm.base.errors import KmmError
from kmm.cohorts.prepared import Array, gather
from kmm.features.graph.distance_rows import blocks
from kmm.recipe.blocks import Graph

MOST_FEATURES = 4096
# Squared distances are multiples of this, so that the rounding in a matrix product breaks no tie.
RESOLUTION = 2.0**-34
_UNLIMITED = 1e300
_ANCHORS, _PARTNERS = 1024, 512


def squared_distances(left: np.ndarray, right: np.ndarray, right_norms: np.ndarray) -> np.ndarray:
    """Return the distances between two sets of rows, squared. `right_norms` is `squared_norms(right)`."""
    squares = (-2 * left) @ right.T
    squares += right_norms
    squares += squared_norms(left)[:, None]
    return squares


def squared_norms(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def rounded(squares: np.ndarray) -> np.ndarray:
    return np.round(np.maximum(squares, 0) / RESOLUTION) * RESOLUTION


@dataclass(frozen=True)
class Kernel:
    """exp(-d² / sigma²) on min-max scaled features. `reach` is the largest d² that makes an edge."""

    low: np.ndarray
    scale: np.ndarray
    sigma: float = 1.0
    reach: float = _UNLIMITED

    @classmethod
    def fit(cls, settings: Graph, features: Array, samples: np.ndarray) -> Self:
        """Fit on these rows of `features`, which must come in an order that depends on their values alone."""
        width = features.shape[1]
        if width > MOST_FEATURES:
            raise KmmError(
                f"graph.features: distances would be measured on {width} values (one for each number or category), and "
                f"the limit is {MOST_FEATURES}. Name a few columns, none of them an identifier."
            )
        if len(samples) < 2:
            return cls(np.zeros(width), np.ones(width))
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        for block in blocks(samples, width):
            rows = gather(features, block)
            low, high = np.minimum(low, rows.min(axis=0)), np.maximum(high, rows.max(axis=0))
        scale = np.divide(1, high - low, out=np.zeros(width), where=high > low)

        squares = cls(low, scale)._sampled_pairs(features, samples)
        sigma = float(np.sqrt(squares).std())
        sigma = sigma if sigma**2 > RESOLUTION else 1.0
        reach = _UNLIMITED
        if settings.threshold:
            reach = -(sigma**2) * np.log(settings.threshold)
        elif settings.threshold is None and settings.top_share is not None and settings.top_share < 1:
            reach = np.quantile(squares, settings.top_share, method="inverted_cdf")
        return cls(low, scale, sigma, float(reach) + RESOLUTION)

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.low) * self.scale

    def similarity(self, squares: np.ndarray) -> np.ndarray:
        return np.exp(-squares / self.sigma**2)

    def _sampled_pairs(self, features: Array, samples: np.ndarray) -> np.ndarray:
        """Return the squared distances of seeded pairs of different samples: of every pair, if they are few."""
        random = np.random.default_rng(0)
        squares = []
        for anchors in np.array_split(random.permutation(samples)[:_ANCHORS], min(8, len(samples))):
            partners = random.choice(samples, min(_PARTNERS, len(samples)), replace=False)
            left, right = self.scaled(gather(features, anchors)), self.scaled(gather(features, partners))
            squares.append(squared_distances(left, right, squared_norms(right))[anchors[:, None] != partners])
        return rounded(np.concatenate(squares))
