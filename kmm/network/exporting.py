"""Turning a trained network, or a frozen one, into ONNX, and checking that it computes the same."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kmm.base.errors import KmmError
from kmm.cohorts.prepared import Prepared
from kmm.network import devices
from kmm.network.encoder import keras
from kmm.network.exported import OnnxNetwork
from kmm.network.network import Layout, assemble, read
from kmm.network.on_onnx import OnnxModel
from kmm.network.on_tensorflow.to_onnx import to_onnx
from kmm.network.weight_names import weight_names
from kmm.recipe.recipe import Recipe
from kmm.roles.features import Features
from kmm.roles.learner import Learner

# As a share of the largest score, or of 1. A risk moves at most a quarter as far as its log-odds.
_SCORES_AGREE = 2e-5
# As a share of a frozen encoder's largest value, whose rounding has grown through up to a hundred layers.
_VECTORS_AGREE = 1e-4
# The samples and the most steps in each trial.
_TRIALS = ((1, 1), (1, 0), (7, 5), (3, 11))


def exported_network(learner: Learner, recipe: Recipe, ragged: Collection[str]) -> OnnxNetwork:
    """Return the learner that takes this one's place. `ragged` names the inputs whose last axis varies."""
    layout = learner.state["layout"]
    with devices.BUILDING:
        model = assemble(recipe, layout)
    # A bag leaves out the weights that a fine-tuned encoder reads from its published files.
    built = dict(zip(weight_names(model), read(model.weights), strict=True))
    exported = OnnxNetwork()
    exported.state = {
        "bags": to_onnx(model, [list((built | bag).values()) for bag in learner.state["bags"]]),
        "offset": learner.state["offset"],
        "width": model.output.shape[-1],
        "batch_size": 4 * recipe.train.batch_size,
    }
    rng = np.random.default_rng(0)
    for samples, steps in _TRIALS:
        features = _InventedFeatures(layout, ragged, samples, steps, rng)
        _require_alike(partial(learner.score, features), partial(exported.score, features), _SCORES_AGREE)
    return exported


def exported_frozen(model: keras.Model) -> np.ndarray:
    """Return the bytes of an ONNX file for a model with one input."""
    [content] = to_onnx(model, [read(model.weights)])
    exported, rng = OnnxModel(content), np.random.default_rng(0)
    for samples, length in ((1, 3), (2, 9)):
        shape = [size or length for size in model.input.shape[1:]]
        rows = _invented((samples, *shape), model.input.dtype, 256 if model.input.dtype == "uint8" else 2, rng)
        _require_alike(partial(model, rows), partial(exported, {model.input.name: rows}), _VECTORS_AGREE)
    return content


def _require_alike(on_keras: Callable[[], Any], on_onnx: Callable[[], np.ndarray], tolerance: float) -> None:
    try:
        wanted, computed = np.asarray(on_keras()), on_onnx()
    except KmmError:
        raise
    except Exception as error:  # the libraries' errors have no other class in common
        raise KmmError(f"a trial on invented samples failed with {type(error).__name__}: {error}") from error
    difference = np.abs(computed - wanted).max() if computed.shape == wanted.shape else np.inf
    if not difference <= tolerance * max(np.abs(wanted).max(), 1):
        raise KmmError(f"on ONNX Runtime its results differ from Keras's, by {difference:.2g}.")


class _InventedFeatures(Features):
    """Random tokens in a network's layout. Each input has up to `steps`, and one of several samples lacks it."""

    def __init__(
        self, layout: Layout, ragged: Collection[str], samples: int, steps: int, rng: np.random.Generator
    ) -> None:
        self._samples, self._tokens = samples, {}
        for name, entry in layout.items():
            lengths = rng.permutation(np.linspace(steps, 0, samples).astype(int))
            self._tokens[name] = _invented_input(entry, lengths, name in ragged, rng)

    def __len__(self) -> int:
        return self._samples

    def tokens(self) -> dict[str, Prepared]:
        return self._tokens


def _invented_input(entry: Mapping[str, Any], lengths: np.ndarray, ragged: bool, rng: np.random.Generator) -> Prepared:
    steps, sizes = int(lengths.sum()), entry["sizes"]
    # Whole numbers are looked up in tables, so they stay below every size that the preparer states.
    bound = min((size for size in keras.tree.flatten(sizes) if isinstance(size, int) and size > 0), default=2)
    arrays = {name: _invented((steps, *shape), dtype, bound, rng) for name, shape, dtype in entry["arrays"]}
    extras = {name: _invented((steps, *shape), dtype, 2, rng) for name, shape, dtype in entry["named"]}
    widths = rng.integers(3, 12, steps) if ragged else None
    return Prepared(Prepared.offsets_of(lengths), arrays, sizes, extras=extras, widths=widths)


def _invented(shape: Sequence[int], dtype: str, bound: int, rng: np.random.Generator) -> np.ndarray:
    values = rng.normal(size=shape) if np.dtype(dtype).kind == "f" else rng.integers(bound, size=shape)
    return values.astype(dtype)
