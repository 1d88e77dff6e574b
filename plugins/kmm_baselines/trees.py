"""Gradient-boosted trees."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import combinations
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

import kmm
from kmm.toolkit.outcomes import Objective
from kmm.toolkit.settings import FEW_PATIENTS, Split, State
from kmm_baselines.boosting import CELLS_FOR_THREADS, Growth, Shape, fit_shapes, matrix_of, scores_of, shapes_for
from kmm_baselines.onnx_trees import OnnxTrees, ensemble_of, invented_blocks
from kmm_baselines.stages import Stage, objectives_by_split, without_departures

_FEW_LEVELS = 8
# So many validation samples in one split tell the shapes apart. With fewer, two splits try them all.
_ENOUGH_TO_CHOOSE = 1000


class _Boosted(NamedTuple):
    """Some of the outcome's scores: each split's trees, and its scores of its validation samples."""

    fits: list[State]
    scores: list[np.ndarray]


@kmm.register("lightgbm")
class LightGBM(kmm.Learner):
    """LightGBM on the features of `logistic`, averaged over the shapes of tree that validate best in the first bags.

    Categories are split natively and, if they have many levels, also by their sorted order, in which related codes
    such as ICD's lie together. Of each text, events or vectors input, it sees the features that are most related to
    the outcome in the training rows: 1,500 sparse or 500 dense ones. Of a table with more numbers than samples, it sees
    as many as there are samples, and at least 500. It minimises the outcome's own likelihood, such as Cox's.

    For a rare event among 5,000 to 50,000 training samples, each bag fits all who have it and a weighted draw of the
    others: four for each event, and at least 5,000.

    Args:
        leaves: The most leaves in a tree. By default the shapes have from 4 to 24.
        learning_rate: What each tree is shrunk by. By default from 0.03 to 0.2, by the shape.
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
        return self._scores(_blocks(features), len(features))

    def for_export(self) -> Self:
        state, blocks = ensemble_of(self._stages), invented_blocks(self._stages, samples := 200)
        if not np.allclose(OnnxTrees(state).scores(blocks, samples), self._scores(blocks, samples), 0, 1e-9):
            raise kmm.KmmError("on ONNX Runtime its results differ from LightGBM's.")
        exported = copy(self)
        exported.state = {"onnx": state}
        return exported

    def _scores(self, blocks: Sequence[kmm.FeatureBlock], samples: int) -> np.ndarray:
        if "onnx" in self.state:
            return self._on_onnx.scores(blocks, samples)
        return np.hstack([_mean_scores(blocks, fits, samples) for fits in self._stages])

    @property
    def _stages(self) -> Sequence[Sequence[State]]:
        return self.state.get("stages") or [self.state["fits"]]

    @cached_property
    def _on_onnx(self) -> OnnxTrees:
        return OnnxTrees(self.state["onnx"])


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
    """Fit each split's pair of objectives, for training and validation, in the shapes whose mean does best."""
    from joblib import Parallel, delayed

    # A small fit has one thread, so those run side by side.
    together = Parallel(-1 if sum(block.matrix.size for block in blocks) <= CELLS_FOR_THREADS else 1, "threading")

    def fit(numbers: range, shapes: Sequence[Shape]) -> list[tuple[State, np.ndarray]]:
        return together(
            delayed(fit_shapes)(blocks, splits[number], *pairs[number], shapes, growth.min_leaf, seed=number)
            for number in numbers
        )

    shapes, numbers = shapes_for(blocks, len(splits[0].train), growth, simplest), range(len(splits))
    tried = fit(numbers[: 1 if len(splits[0].validation) >= _ENOUGH_TO_CHOOSE else 2], shapes)

    def loss(some: list[int]) -> float:
        return sum(pairs[number][1].loss(own[some].mean(axis=0))[0] for number, (_, own) in enumerate(tried))

    places = range(len(shapes))
    best = min((list(some) for count in places for some in combinations(places, count + 1)), key=loss)
    kept = [(state | {"trees": [state["trees"][place] for place in best]}, own[best]) for state, own in tried]
    kept += fit(numbers[len(tried) :], [shapes[place] for place in best])
    return _Boosted([state for state, _ in kept], [own.mean(axis=0) for _, own in kept])


def _departures(pair: Sequence[Objective], split: Split, main: np.ndarray) -> list[Objective]:
    """Return a split's objectives of the departures, with all samples' `main` scores held."""
    held = np.pad(main, [(0, 0), (0, pair[0].departures)])
    return [Stage(own, slice(main.shape[1], None), held[rows]) for own, rows in zip(pair, split, strict=True)]


def _mean_scores(blocks: Sequence[kmm.FeatureBlock], fits: Sequence[State], samples: int) -> np.ndarray:
    scores, columns = [], None
    for fit in fits:
        if columns is None or not all(map(np.array_equal, columns, fit["columns"])):
            matrix = matrix_of(blocks, columns := fit["columns"], samples)
        scores.append(scores_of(fit, matrix))
    return np.mean(scores, axis=(0, 1))
