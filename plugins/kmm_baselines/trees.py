"""Gradient-boosted trees."""

from collections.abc import Sequence
from itertools import combinations
from typing import Annotated, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from pydantic import Field

import kmm
from kmm.toolkit.outcomes import Objective
from kmm.toolkit.settings import FEW_PATIENTS, Split, State
from kmm_baselines.boosting import CELLS_FOR_THREADS, Growth, fit_shapes, matrix_of, scores_of
from kmm_baselines.stages import Stage, objectives_by_split, without_departures

_FEW_LEVELS = 8


class _Boosted(NamedTuple):
    """Some of the outcome's scores: each split's trees, and its scores of its validation samples."""

    fits: list[State]
    scores: list[np.ndarray]


@kmm.register("lightgbm")
class LightGBM(kmm.Learner):
    """LightGBM on the same features as `logistic`, averaged over the shapes of tree that validate best.

    Categories are split natively and, if they have many levels, also by their sorted order, in which related codes
    such as ICD's lie together. Of each text, events or vectors input, it sees the features that are most related to
    the outcome in the training rows: 1,500 sparse or 500 dense ones. It minimises the outcome's own likelihood, such as
    Cox's for time to event.

    Args:
        leaves: The most leaves in a tree. By default the shapes have from 4 to 24.
        learning_rate: What each tree is shrunk by. By default from 0.06 to 0.2, by the shape.
        min_leaf: The fewest samples in a leaf. By default from 10 to 100, by the number of samples.
        feature_share: The share of the features that each tree may use. By default less, the more there are.
        l2: The penalty on the leaves' values. By default 10 or, in the larger shapes for classes, 1.

    Example:
        >>> import kmm
        >>> kmm.Recipe.load("recipe.yaml").override({"learners": ["logistic", LightGBM()]}).learners
        (Component('logistic'), Component('lightgbm'))
    """

    title = "LightGBM"

    def __init__(
        self,
        leaves: Annotated[int, Field(ge=2, le=4096)] | None = None,
        learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None,
        min_leaf: Annotated[int, Field(ge=FEW_PATIENTS, le=10**6)] | None = None,
        feature_share: Annotated[float, Field(gt=0, le=1)] | None = None,
        l2: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None,
    ) -> None:
        self.growth = Growth(leaves, learning_rate, min_leaf, feature_share, l2)

    def fit(
        self, features: kmm.Features, labels: kmm.Labels, outcome: kmm.Outcome, splits: Sequence[Split]
    ) -> list[np.ndarray]:
        blocks, stages = _blocks(features), []
        growth = self.growth._replace(classes=bool(outcome.class_columns))
        for training, validation in objectives_by_split(outcome, labels, splits):
            pairs = list(zip(training, validation, strict=True))
            main = [tuple(without_departures(own, pair[0].start) for own in pair) for pair in pairs]
            stages.append(_boost(blocks, splits, main, growth, simplest=False))
            if training[0].departures:
                held = [_mean_scores(blocks, [fit], len(features)) for fit in stages[-1].fits]
                departures = list(map(_departures, pairs, splits, held))
                stages.append(_boost(blocks, splits, departures, growth, simplest=True))
        self.state = {"stages": [stage.fits for stage in stages]}
        return [np.hstack(parts) for parts in zip(*(stage.scores for stage in stages), strict=True)]

    def score(self, features: kmm.Features) -> np.ndarray:
        blocks, stages = _blocks(features), self.state.get("stages") or [self.state["fits"]]
        return np.hstack([_mean_scores(blocks, fits, len(features)) for fits in stages])


def _blocks(features: kmm.Features) -> list[kmm.FeatureBlock]:
    blocks = features.blocks()
    return blocks + [
        kmm.FeatureBlock(block.input, "numbers", block.matrix[:, np.array(block.levels) > _FEW_LEVELS])
        for block in blocks
        if block.kind == "categories" and max(block.levels) > _FEW_LEVELS
    ]


def _boost(
    blocks: Sequence[kmm.FeatureBlock],
    splits: Sequence[Split],
    pairs: Sequence[Sequence[Objective]],
    growth: Growth,
    simplest: bool,
) -> _Boosted:
    """Fit each split's pair of objectives, for training and validation, and keep the shapes whose mean does best."""
    # A small fit has one thread, so those run side by side.
    together = Parallel(-1 if sum(block.matrix.size for block in blocks) <= CELLS_FOR_THREADS else 1, "threading")
    by_split = together(
        delayed(fit_shapes)(blocks, split, *pair, growth, simplest) for split, pair in zip(splits, pairs, strict=True)
    )
    fits, scores = zip(*by_split, strict=True)

    def loss(some: list[int]) -> float:
        return sum(checking.loss(own[some].mean(axis=0))[0] for (_, checking), own in zip(pairs, scores, strict=True))

    shapes = range(len(scores[0]))
    best = min((list(some) for count in shapes for some in combinations(shapes, count + 1)), key=loss)
    kept = [fit | {"trees": [fit["trees"][shape] for shape in best]} for fit in fits]
    return _Boosted(kept, [own[best].mean(axis=0) for own in scores])


def _departures(pair: Sequence[Objective], split: Split, main: np.ndarray) -> list[Objective]:
    """Return a split's objectives of the departures, with all samples' `main` scores held."""
    held = np.pad(main, [(0, 0), (0, pair[0].departures)])
    return [Stage(own, slice(main.shape[1], None), held[rows]) for own, rows in zip(pair, split, strict=True)]


def _mean_scores(blocks: Sequence[kmm.FeatureBlock], fits: Sequence[State], samples: int) -> np.ndarray:
    return np.mean([scores_of(fit, matrix_of(blocks, fit["columns"], samples)) for fit in fits], axis=(0, 1))
