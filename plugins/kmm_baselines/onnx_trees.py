"""All of a model's trees as one ONNX ensemble. Importing LightGBM takes longer than the rest of a prediction."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

import kmm
from kmm.toolkit.exported import OnnxModel
from kmm.toolkit.settings import State
from kmm_baselines.boosting import matrix_of

_CELLS_AT_ONCE = 1 << 22
_AT_MOST = 0  # ONNX's code for the comparison `value <= threshold`

# A feature's block and column and, in a split of categories, the codes that go left.
_Question = tuple[int, int, tuple[int, ...] | None]


class OnnxTrees:
    """Scores as the trees did that `ensemble_of` made its state from.

    The ensemble compares only numbers. For a split of categories it is given 0 if the code goes left, and otherwise 1.
    """

    def __init__(self, state: State) -> None:
        self._state, self._ensemble = state, OnnxModel(state["ensemble"])

    def scores(self, blocks: Sequence[kmm.FeatureBlock], samples: int) -> np.ndarray:
        """Return the `(samples, width)` scores."""
        state = self._state
        scores = np.tile(state["intercept"], (samples, 1))
        if not len(state["asked"]):
            return scores
        matrix, size = matrix_of(blocks, state["columns"], samples), _CELLS_AT_ONCE // len(state["asked"]) + 1
        goes_right, splits = state["goes_right"], state["category_splits"]
        for start in range(0, samples, size):
            rows = matrix[start : start + size]
            values = (rows.toarray() if sparse.issparse(rows) else rows)[:, state["asked"]].astype(np.float64)
            codes = values[:, splits].astype(int).clip(max=goes_right.shape[1] - 1)
            values[:, splits] = goes_right[np.arange(len(splits)), codes]
            scores[start : start + size] += self._ensemble({"values": values})
        return scores


def ensemble_of(stages: Sequence[Sequence[State]]) -> State:
    """Return the state of `OnnxTrees`, whose scores are each stage's mean over its fits and their shapes."""
    import lightgbm

    intercepts = [np.vstack([fit["intercept"] for fit in fits]).mean(axis=0) for fits in stages]
    ensemble, first = _Ensemble(np.hstack(intercepts)), 0
    for fits, intercept in zip(stages, intercepts, strict=True):
        for fit in fits:
            places = [(block, int(column)) for block, columns in enumerate(fit["columns"]) for column in columns]
            share = 1 / len(fits) / len(fit["trees"])
            for text in filter(None, fit["trees"]):
                for number, tree in enumerate(lightgbm.Booster(model_str=text).dump_model()["tree_info"]):
                    ensemble.add(tree["tree_structure"], places, first + number % len(intercept), share)
        first += len(intercept)
    return ensemble.state(blocks=len(stages[0][0]["columns"]))


def invented_blocks(stages: Sequence[Sequence[State]], samples: int) -> list[kmm.FeatureBlock]:
    """Return features to try the trees on. None is below -1, since LightGBM reads a category by its whole part."""
    rng, blocks = np.random.default_rng(0), []
    for columns in zip(*(fit["columns"] for fits in stages for fit in fits), strict=True):
        width = np.concatenate(columns).max(initial=0) + 1
        values = rng.uniform(-0.99, 1, (samples, width)) * rng.choice([0, 1], (samples, width))
        values += rng.integers(20, size=(samples, width)) * rng.choice([0, 0, 1], (samples, width))
        blocks.append(kmm.FeatureBlock("invented", "numbers", values.astype(np.float32)))
    return blocks


class _Ensemble:
    """Gathers the attributes of ONNX's `TreeEnsemble`."""

    def __init__(self, intercept: np.ndarray) -> None:
        self._intercept = intercept
        self._questions: dict[_Question, int] = {}
        self._lists: dict[str, list[Any]] = defaultdict(list)

    def add(self, root: State, places: Sequence[tuple[int, int]], score: int, share: float) -> None:
        """Add a tree of `Booster.dump_model`, whose features lie at `places`, to one of the scores."""
        if "leaf_value" in root:
            self._intercept[score] += share * root["leaf_value"]
            return
        lists, nodes = self._lists, [root]
        lists["tree_roots"].append(first := len(lists["nodes_splits"]))
        for node in nodes:  # it grows as the branches are met
            self._add_split(node, places[node["split_feature"]])
            for side, child in (("true", node["left_child"]), ("false", node["right_child"])):
                is_leaf = "leaf_value" in child
                lists[f"nodes_{side}leafs"].append(int(is_leaf))
                lists[f"nodes_{side}nodeids"].append(len(lists["leaf_weights"]) if is_leaf else first + len(nodes))
                if is_leaf:
                    lists["leaf_weights"].append(share * child["leaf_value"])
                    lists["leaf_targetids"].append(score)
                else:
                    nodes.append(child)

    def state(self, blocks: int) -> State:
        used = sorted({question[:2] for question in self._questions})
        positions = {place: position for position, place in enumerate(used)}
        going_left = {number: codes for (*_, codes), number in self._questions.items() if codes is not None}
        # The last entry stands for every higher code.
        goes_right = np.ones((len(going_left), max(map(max, going_left.values()), default=0) + 2), bool)
        for row, codes in zip(goes_right, going_left.values(), strict=True):
            row[list(codes)] = False
        return {
            "ensemble": self._onnx() if used else None,
            "intercept": self._intercept,
            "columns": [np.array([column for own, column in used if own == block], int) for block in range(blocks)],
            "asked": np.array([positions[question[:2]] for question in self._questions], int),
            "category_splits": np.array(list(going_left), int),
            "goes_right": goes_right,
        }

    def _add_split(self, node: State, place: tuple[int, int]) -> None:
        codes, threshold = None, node["threshold"]
        if node["decision_type"] == "==":
            codes, threshold = tuple(map(int, str(threshold).split("||"))), 0.5
        gap_goes_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        self._lists["nodes_featureids"].append(self._questions.setdefault((*place, codes), len(self._questions)))
        self._lists["nodes_splits"].append(threshold)
        self._lists["nodes_missing_value_tracks_true"].append(int(gap_goes_left))

    def _onnx(self) -> np.ndarray:
        from onnx import TensorProto, helper, numpy_helper

        lists, width = self._lists, len(self._intercept)
        arrays = {name: np.array(lists[name], np.float64) for name in ("nodes_splits", "leaf_weights")}
        arrays["nodes_modes"] = np.full(len(lists["nodes_splits"]), _AT_MOST, np.uint8)
        attributes: dict[str, Any] = lists | {name: numpy_helper.from_array(array) for name, array in arrays.items()}
        node = helper.make_node(
            "TreeEnsemble", ["values"], ["scores"], domain="ai.onnx.ml", n_targets=width, **attributes
        )
        values = helper.make_tensor_value_info("values", TensorProto.DOUBLE, [None, len(self._questions)])
        scores = helper.make_tensor_value_info("scores", TensorProto.DOUBLE, [None, width])
        graph = helper.make_graph([node], "trees", [values], [scores])
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("ai.onnx.ml", 5)])
        return np.frombuffer(model.SerializeToString(), np.uint8)
