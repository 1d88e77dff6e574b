"""One split's LightGBM fits of one objective."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import kmm
from kmm.toolkit.outcomes import LogOdds, Objective
from kmm.toolkit.settings import FEW_PATIENTS, Split, State
from kmm_baselines.moments import moments

_SHARED = {
    "learning_rate": 0.06,
    "cat_smooth": 50.0,
    "cat_l2": 50.0,
    "max_cat_threshold": 4,
    "min_data_in_bin": FEW_PATIENTS,
    "feature_pre_filter": False,
    "deterministic": True,
    "verbosity": -1,
}
# Where a class is nearly ruled out, little curvature is left to outweigh the penalty, so the larger shapes get less.
_L2, _L2_OF_CLASSES = 10.0, 1.0
_STUMPS = {"num_leaves": 4, "learning_rate": 0.12, "lambda_l2": _L2}
# Small trees on random cuts suit most clinical tables, and large trees on the best cuts those with interactions.
_CANDIDATES = (
    {"num_leaves": 8, "learning_rate": 0.14, "extra_trees": True, "patience": 20},
    {"num_leaves": 24, "learning_rate": 0.1, "patience": 25},
)
# Only from so many training samples do more shapes, smaller steps and no thinning repay their time.
_LONG = 50_000
_LONG_CANDIDATES = (_STUMPS, {"num_leaves": 24, "extra_trees": True}, {"num_leaves": 16})
# Hundreds of weak features need many more splits, each of which costs more.
_WIDE = 400
_WIDE_CANDIDATES = (
    {"num_leaves": 5, "learning_rate": 0.2, "feature_fraction": 0.25, "lambda_l2": _L2},
    {"num_leaves": 16, "learning_rate": 0.12, "feature_fraction": 0.15, "extra_trees": True},
)
# A code's summaries say much the same, so small steps on random cuts do best. A few strong features still want stumps.
_FEWEST_SUMMARIES = 40
_SERIES_CANDIDATES = (
    _STUMPS,
    {"num_leaves": 16, "learning_rate": 0.03, "feature_fraction": 0.15, "extra_trees": True, "patience": 80},
)
_MOST_ROUNDS, _PATIENCE = 1500, 40
_OTHERS_PER_EVENT, _FEWEST_OTHERS = 4, 5000
_MOST_DENSE, _MOST_SPARSE = 500, 1500
_BINS = {"numbers": 63, "categories": 63, "many": 11, "terms": 3}
CELLS_FOR_THREADS = 20_000_000

# Settings of LightGBM, and the `patience` of its early stopping.
Shape = dict[str, Any]


class Growth(NamedTuple):
    """The settings of `LightGBM`, and whether its outcome has classes."""

    leaves: int | None
    learning_rate: float | None
    min_leaf: int | None
    feature_share: float | None
    l2: float | None
    classes: bool = False


def shapes_for(blocks: Sequence[kmm.FeatureBlock], samples: int, growth: Growth, simplest: bool = False) -> list[Shape]:
    """Return the shapes of tree to try for so many training samples, or the `simplest` alone."""
    width = sum(_width(block, samples) for block in blocks)
    derived = {block.input for block in blocks if block.kind == "many"}
    # Only the summaries of events are both numbers and derived in bulk.
    summaries = sum(block.matrix.shape[1] for block in blocks if block.kind == "numbers" and block.input in derived)
    candidates: Sequence[Shape]
    if summaries >= max(_FEWEST_SUMMARIES, width / 4):
        candidates = _SERIES_CANDIDATES
    elif width > _WIDE:
        candidates = _WIDE_CANDIDATES
    else:
        candidates = _LONG_CANDIDATES if simplest or samples >= _LONG else _CANDIDATES
    given = {
        "num_leaves": growth.leaves,
        "learning_rate": growth.learning_rate,
        "feature_fraction": growth.feature_share,
        "lambda_l2": growth.l2,
    }
    given = {key: value for key, value in given.items() if value is not None}
    usual = {"lambda_l2": _L2_OF_CLASSES if growth.classes else _L2}
    return [usual | candidate | given for candidate in (candidates[:1] if simplest else candidates)]


def fit_shapes(
    blocks: Sequence[kmm.FeatureBlock],
    split: Split,
    training: Objective,
    checking: Objective,
    shapes: Sequence[Shape],
    min_leaf: int | None,
    seed: int,
) -> tuple[State, np.ndarray]:
    """Return the trees of each shape, and their `(shapes, validation samples, width)` scores."""
    import lightgbm

    train, validation = split
    alike = np.tile(training.start, (len(train), 1))
    slopes = training.loss(alike)[1]
    columns = [_screen(block, train, slopes) for block in blocks]
    matrix = matrix_of(blocks, columns, max(train.max(), validation.max(initial=0)) + 1)
    state: State = {"columns": columns, "intercept": training.start, "trees": [None] * len(shapes)}
    if not (blocks and len(validation) and np.ptp(slopes, axis=0).any()):
        return state, scores_of(state, matrix[validation])

    kinds = np.repeat([block.kind for block in blocks], list(map(len, columns)))
    # LightGBM counts a leaf's samples by their curvature, which is 0 for those whose label is not known.
    informative = np.mean(training.curvatures(alike, slopes).any(axis=1))
    least = min_leaf or np.clip(np.sqrt(len(train)) / 3, 10, 100)
    shared = _SHARED | {
        # A tree that sees too few features cannot find their interactions.
        "feature_fraction": float(np.clip(12 / matrix.shape[1], 0.4, 1)),
        "min_data_in_leaf": int(max(least, FEW_PATIENTS / informative)),
        "min_data_per_group": int(np.clip(len(train) / 20, 2 * FEW_PATIENTS, 200)),
        "max_bin_by_feature": [_BINS[kind] for kind in kinds],
        "num_threads": _threads(matrix),
        "seed": seed,
        "force_row_wise" if sparse.issparse(matrix) else "force_col_wise": True,
    }
    native = all(isinstance(own, LogOdds) and own.weights.all() for own in (training, checking))

    def dataset(rows: np.ndarray, objective: Any, weights: np.ndarray | None = None, reference: Any = None) -> Any:
        kept = np.arange(len(rows)) if weights is None else np.flatnonzero(weights)
        return lightgbm.Dataset(
            matrix[rows[kept]],
            objective.event[kept, 0] if native else np.zeros(len(kept)),
            reference=reference,
            weight=None if weights is None else weights[kept],
            init_score=np.repeat(training.start, len(kept)),  # class by class
            categorical_feature=np.flatnonzero(kinds == "categories").tolist(),
            params=shared,
        )

    def derivatives(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        scores = scores.reshape(len(train), -1)
        slopes = training.loss(scores)[1]
        return slopes.squeeze(), training.curvatures(scores, slopes).squeeze()

    def metric(scores: np.ndarray, _: Any) -> tuple[str, float, bool]:
        return "loss", checking.loss(scores.reshape(len(validation), -1))[0], False

    own = {"objective": derivatives, "metric": "None", "num_class": training.width}
    fitting = dataset(train, training, _thinning(training, seed) if native else None)
    checked = dataset(validation, checking, reference=fitting)
    for place, shape in enumerate(shapes):
        settings: dict[str, Any] = shared | ({"objective": "binary"} if native else own) | shape
        if sparse.issparse(matrix):  # choosing features for each tree would copy the matrix each time
            settings["feature_fraction_bynode"] = settings.pop("feature_fraction")
        stopping = lightgbm.early_stopping(settings.pop("patience", _PATIENCE), verbose=False)
        booster = lightgbm.train(
            settings,
            fitting,
            _MOST_ROUNDS,
            [checked],
            feval=None if native else metric,
            callbacks=[stopping],
            keep_training_booster=True,  # or LightGBM writes the trees as text, and reads them again
        )
        state["trees"][place] = _text(booster)
    return state, scores_of(state, matrix[validation])


def scores_of(fit: State, matrix: Any) -> np.ndarray:
    """Return the `(shapes, samples, width)` scores of one split's trees."""
    scores = np.tile(fit["intercept"], (len(fit["trees"]), matrix.shape[0], 1))
    for own, trees in zip(scores, fit["trees"], strict=True):
        if trees and len(own):
            own += _booster(trees).predict(matrix, raw_score=True, num_threads=_threads(matrix)).reshape(own.shape)
    return scores


def matrix_of(blocks: Sequence[kmm.FeatureBlock], columns: Sequence[np.ndarray], samples: int) -> Any:
    parts = [block.matrix[:, kept] for block, kept in zip(blocks, columns, strict=True)]
    if any(map(sparse.issparse, parts)):
        matrix = sparse.hstack([sparse.csr_matrix(part) for part in parts], format="csr", dtype=np.float32)
        return matrix.toarray() if matrix.nnz > samples * matrix.shape[1] / 2 else matrix  # smaller, and faster
    return np.hstack([np.zeros((samples, 0)), *parts], dtype=np.float32)


def _width(block: kmm.FeatureBlock, samples: int) -> int:
    """How many of a block's columns the trees see."""
    if block.kind == "categories":
        return block.matrix.shape[1]
    most = _MOST_SPARSE if sparse.issparse(block.matrix) else _MOST_DENSE
    return min(block.matrix.shape[1], max(most, samples) if block.kind == "numbers" else most)


def _screen(block: kmm.FeatureBlock, train: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Return the block's columns or, if it has many, those with the largest score test against the outcome."""
    if (most := _width(block, len(train))) == block.matrix.shape[1]:
        return np.arange(most)
    matrix = block.matrix[train]
    _, variance = moments(matrix)
    strength = np.sum((slopes.T.astype(np.float32) @ matrix) ** 2, axis=0) / np.where(variance > 0, variance, np.inf)
    return np.sort(np.argsort(-strength, kind="stable")[:most])


def _thinning(training: Any, seed: int) -> np.ndarray | None:
    """Of very many samples without the event, weigh a random part to stand for all. Each bag draws its own."""
    events = training.event[:, 0] > 0
    others, enough = np.flatnonzero(~events), max(_OTHERS_PER_EVENT * events.sum(), _FEWEST_OTHERS)
    if len(events) >= _LONG or len(others) <= enough:
        return None
    weights = events.astype(float)
    weights[np.random.default_rng(seed).choice(others, enough, replace=False)] = len(others) / enough
    return weights


def _threads(matrix: Any) -> int:
    """On small data, threads mostly wait for each other. 0 means one for each core."""
    return 0 if matrix.size > CELLS_FOR_THREADS else 1


def _text(booster: Any) -> str:
    """Return the trees without each feature's lowest and highest value, which are single patients' own."""
    trees = booster.model_to_string().partition("\nfeature_importances:")[0]
    return re.sub("(?m)^feature_infos=.*", "feature_infos=" + " ".join(["none"] * booster.num_feature()), trees)


@lru_cache(maxsize=256)
def _booster(text: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=text)
