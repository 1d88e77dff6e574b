"""Gradient-boosted trees."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse

import kmm
from kmm.toolkit.settings import FEW_PATIENTS, Split, State
from kmm_baselines.likelihoods import likelihood
from kmm_baselines.moments import moments

_SHARED = {
    "learning_rate": 0.06,
    "lambda_l2": 10.0,
    "cat_smooth": 50.0,
    "cat_l2": 50.0,
    "max_cat_threshold": 4,
    "min_data_in_bin": FEW_PATIENTS,
    "feature_pre_filter": False,
    "deterministic": True,
    "seed": 0,
    "verbosity": -1,
}
_CANDIDATES = (
    {"num_leaves": 4, "learning_rate": 0.12},
    {"num_leaves": 24, "extra_trees": True},
    {"num_leaves": 16},
)
# Hundreds of weak features need many more splits, each of which costs more.
_WIDE = 400
_WIDE_CANDIDATES = (
    {"num_leaves": 5, "learning_rate": 0.2, "feature_fraction": 0.25},
    {"num_leaves": 16, "learning_rate": 0.12, "feature_fraction": 0.15, "extra_trees": True},
)
_MOST_ROUNDS, _PATIENCE = 1500, 40
_MOST_DENSE, _MOST_SPARSE = 500, 1500
_FEW_LEVELS = 8
_BINS = {"numbers": 63, "categories": 63, "many": 11, "terms": 3}
_CELLS_FOR_THREADS = 20_000_000


@kmm.register("lightgbm")
class LightGBM(kmm.Learner):
    """LightGBM on the same features as `logistic`, averaged over the shapes of tree that validate best.

    Categories are split natively and, if they have many levels, also by their sorted order, in which related codes
    such as ICD's lie together. Of each text, events or vectors input, it sees the features that are most related to
    the outcome in the training rows: 1,500 sparse or 500 dense ones. Time to event is fitted by Cox's partial
    likelihood, up to the horizon.

    Example:
        >>> import kmm
        >>> kmm.Recipe.load("recipe.yaml").override({"learners": ["logistic", LightGBM()]}).learners
        (Component('logistic'), Component('lightgbm'))
    """

    title = "LightGBM"

    def suits(self, outcome: kmm.Outcome, labels: kmm.Labels) -> bool:
        return outcome.width == 1

    def fit(
        self, features: kmm.Features, labels: kmm.Labels, outcome: kmm.Outcome, splits: Sequence[Split]
    ) -> list[np.ndarray]:
        blocks, labels = _blocks(features), labels.until_horizon()
        # A small fit has one thread, so those run side by side.
        together = Parallel(-1 if sum(block.matrix.size for block in blocks) <= _CELLS_FOR_THREADS else 1, "threading")
        by_split = together(delayed(_fit_candidates)(blocks, labels, split) for split in splits)
        fits, scores = zip(*by_split, strict=True)
        pooled, checked = np.hstack(scores), labels.take(np.concatenate([split.validation for split in splits]))
        shapes = range(len(pooled))
        best = min(
            (list(some) for count in shapes for some in combinations(shapes, count + 1)),
            key=lambda some: -outcome.log_likelihood(checked, pooled[some].mean(axis=0)[:, None]),
        )
        kept = [fit | {"trees": [fit["trees"][shape] for shape in best]} for fit in fits]
        self.state = {"fits": kept}
        return [own[best].mean(axis=0)[:, None] for own in scores]

    def score(self, features: kmm.Features) -> np.ndarray:
        blocks = _blocks(features)
        scores = [_scores(fit, _matrix(blocks, fit["columns"], len(features))) for fit in self.state["fits"]]
        return np.mean(scores, axis=(0, 1))[:, None]


def _blocks(features: kmm.Features) -> list[kmm.FeatureBlock]:
    blocks = features.blocks()
    return blocks + [
        kmm.FeatureBlock(block.input, "numbers", block.matrix[:, np.array(block.levels) > _FEW_LEVELS])
        for block in blocks
        if block.kind == "categories" and max(block.levels) > _FEW_LEVELS
    ]


def _fit_candidates(blocks: Sequence[kmm.FeatureBlock], labels: kmm.Labels, split: Split) -> tuple[State, np.ndarray]:
    """Return the trees of each shape, and their `(shapes, validation samples)` scores."""
    import lightgbm

    train, validation = split
    event = labels.event
    if labels.time is None:
        objective, metric = {"objective": "binary"}, None
        intercept = np.log((event[train].sum() + 0.5) / (len(train) + 0.5 - event[train].sum()))
        residuals = event[train] - event[train].mean()
    else:
        objective, metric = _cox_objective(labels.take(train)), _cox_metric(labels.take(validation))
        intercept = 0.0
        residuals = -likelihood(labels.take(train))(np.zeros(len(train)))[1]
    columns = [_screen(block, train, residuals) for block in blocks]
    matrix = _matrix(blocks, columns, len(event))
    candidates: Sequence[dict[str, Any]] = _WIDE_CANDIDATES if matrix.shape[1] > _WIDE else _CANDIDATES
    state: State = {"columns": columns, "intercept": float(intercept), "trees": [None] * len(candidates)}
    if not (blocks and len(validation) and residuals.any()):
        return state, _scores(state, matrix[validation])

    kinds = np.repeat([block.kind for block in blocks], list(map(len, columns)))
    shared = _SHARED | {
        # A tree that sees too few features cannot find their interactions.
        "feature_fraction": float(np.clip(12 / matrix.shape[1], 0.4, 1)),
        "min_data_in_leaf": int(np.clip(np.sqrt(len(train)) / 3, 2 * FEW_PATIENTS, 100)),
        "min_data_per_group": int(np.clip(len(train) / 20, 2 * FEW_PATIENTS, 200)),
        "max_bin_by_feature": [_BINS[kind] for kind in kinds],
        "num_threads": _threads(matrix),
        "force_row_wise" if sparse.issparse(matrix) else "force_col_wise": True,
    }

    def dataset(rows: np.ndarray, reference: Any = None) -> Any:
        return lightgbm.Dataset(
            matrix[rows],
            event[rows],
            reference=reference,
            init_score=np.full(len(rows), intercept),
            categorical_feature=np.flatnonzero(kinds == "categories").tolist(),
            params=shared,
        )

    fitting = dataset(train)
    checking = dataset(validation, fitting)
    for shape, candidate in enumerate(candidates):
        settings = shared | objective | candidate
        if sparse.issparse(matrix):  # choosing features for each tree would copy the matrix each time
            settings["feature_fraction_bynode"] = settings.pop("feature_fraction")
        stopping = lightgbm.early_stopping(_PATIENCE, verbose=False)
        booster = lightgbm.train(settings, fitting, _MOST_ROUNDS, [checking], feval=metric, callbacks=[stopping])
        state["trees"][shape] = _text(booster)
    return state, _scores(state, matrix[validation])


def _cox_objective(labels: kmm.Labels) -> dict[str, Any]:
    """LightGBM has no such objective. The curvature is each sample's expected number of events."""
    loss = likelihood(labels)

    def derivatives(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        gradient = loss(scores)[1]
        return gradient, gradient + labels.event

    return {"objective": derivatives, "metric": "None"}


def _cox_metric(labels: kmm.Labels) -> Callable[[np.ndarray, Any], tuple[str, float, bool]]:
    loss = likelihood(labels)
    return lambda scores, _: ("cox", loss(scores)[0], False)


def _screen(block: kmm.FeatureBlock, train: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return the block's columns or, if it has many, those with the largest score test against the outcome."""
    most = _MOST_SPARSE if sparse.issparse(block.matrix) else _MOST_DENSE
    if block.kind not in ("many", "terms") or block.matrix.shape[1] <= most:
        return np.arange(block.matrix.shape[1])
    matrix = block.matrix[train]
    _, variance = moments(matrix)
    strength = (residuals.astype(np.float32) @ matrix) ** 2 / np.where(variance > 0, variance, np.inf)
    return np.sort(np.argsort(-strength, kind="stable")[:most])


def _matrix(blocks: Sequence[kmm.FeatureBlock], columns: Sequence[np.ndarray], samples: int) -> Any:
    parts = [block.matrix[:, kept] for block, kept in zip(blocks, columns, strict=True)]
    if any(map(sparse.issparse, parts)):
        return sparse.hstack([sparse.csr_matrix(part) for part in parts], format="csr", dtype=np.float32)
    return np.hstack([np.zeros((samples, 0)), *parts], dtype=np.float32)


def _scores(fit: State, matrix: Any) -> np.ndarray:
    scores = np.full((len(fit["trees"]), matrix.shape[0]), fit["intercept"])
    for row, trees in zip(scores, fit["trees"], strict=True):
        if trees and len(row):
            row += _booster(trees).predict(matrix, raw_score=True, num_threads=_threads(matrix))
    return scores


def _threads(matrix: Any) -> int:
    """On small data, threads mostly wait for each other. 0 means one for each core."""
    return 0 if matrix.size > _CELLS_FOR_THREADS else 1


def _text(booster: Any) -> str:
    """Return the trees without each feature's lowest and highest value, which are single patients' own."""
    trees = booster.model_to_string().partition("\nfeature_importances:")[0]
    return re.sub("(?m)^feature_infos=.*", "feature_infos=" + " ".join(["none"] * booster.num_feature()), trees)


@lru_cache(maxsize=64)
def _booster(text: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=text)
