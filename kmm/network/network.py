"""Assembling a recipe's encoders and fusion into a keras.Model, and running it."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.registry import lookup
from kmm.cohorts.prepared import Prepared
from kmm.features.chain import chains_of
from kmm.network import devices
from kmm.network.base_devices import Devices, PlacedWeights, StepSize
from kmm.network.batching import Batcher, ahead, input_key
from kmm.network.encoder import Encoder, Fusion, Pretrained, keras
from kmm.network.weight_names import weight_names
from kmm.recipe.component import plain
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe
from kmm.roles.encoding import EncodingStep
from kmm.roles.outcome import Outcome
from kmm.roles.preparer import Preparer

Inputs = dict[str, Prepared]
Layout = dict[str, dict[str, Any]]
Weights = list[np.ndarray]
_LARGEST_BATCH = 8192
# Up to about so many values, an array is not worth sharing among all cores; up to a quarter, among any.
_FEW_VALUES = 1 << 19


def layout_of(inputs: Mapping[str, Prepared]) -> Layout:
    """Return, as JSON, all that the network's shape takes from the prepared inputs."""

    def specs(arrays: Mapping[str, Any]) -> list[list[Any]]:
        return [[name, [int(n) for n in array.shape[1:]], np.dtype(array.dtype).name] for name, array in arrays.items()]

    return {
        name: {
            "arrays": specs(prepared.arrays),
            "named": specs({**prepared.extras, **prepared.shared}),
            "sizes": plain(prepared.sizes),
        }
        for name, prepared in inputs.items()
    }


def read(variables: Sequence[Any]) -> Weights:
    """Return copies of the variables' values."""
    return [np.array(variable.numpy()) for variable in variables]


def assemble(recipe: Recipe, layout: Layout) -> keras.Model:
    """Return a model from a dictionary of padded arrays to scores of shape `(batch, the outcome's width)`."""
    inputs, tokens, masks = {}, {}, {}

    def entry(name: str, array: str, shape: Sequence[int | None], dtype: str) -> Any:
        key = input_key(name, array)
        inputs[key] = keras.Input((None, *shape), dtype=dtype, name=key)
        return inputs[key]

    for name, chain in chains_of(recipe).items():
        ragged = bool(chain.prepare) and lookup(chain.prepare[-1].name, Preparer).ragged
        specs = layout[name]["arrays"]
        arrays = [entry(name, array, [*shape[:-1], None] if ragged else shape, dtype) for array, shape, dtype in specs]
        named = {array: entry(name, array, shape, dtype) for array, shape, dtype in layout[name]["named"]}
        mask = entry(name, "mask", (), "bool")
        for number, step in enumerate(chain.encode):
            encoder = create(step, Encoder).bind(input_key(name, f"{step.name}_{number}"), layout[name]["sizes"])
            encoded, mask = encoder(*arrays, mask=mask, **named)
            arrays, named = [encoded], {}
        tokens[name], masks[name] = arrays[0], mask
    fused = create(recipe.fusion, Fusion).bind("fusion", {})(tokens, masks)
    scores = keras.layers.Dense(create(recipe.target, Outcome).width, dtype="float32", name="score")(fused)
    return keras.Model(inputs, scores, name="network")


class Network:
    """An assembled model on the current devices. Folds and bags of one shape share it, and so its compiled steps."""

    def __init__(self, recipe: Recipe, layout: Layout, mixed: bool = False) -> None:
        self.recipe, self.layout, self.devices, self._mixed = recipe, layout, devices.current(), mixed
        steps = [step for spec in recipe.inputs.values() for step in spec.encode or ()]
        self.whole_graph = any(lookup(step.name, EncodingStep).whole_graph for step in steps)
        self.model = self.fresh(recipe.train.seed)
        self.weight_names = weight_names(self.model)
        self.pretrained = [layer for layer in self.model.layers if isinstance(layer, Pretrained)]
        frozen = {id(weight) for layer in self.pretrained for weight in layer.non_trainable_weights}
        pairs = zip(self.weight_names, self.model.weights, strict=True)
        self._published = {name: read([weight])[0] for name, weight in pairs if id(weight) in frozen}
        self.untrained = True
        self._widths = {name: _token_width(self.model, name) for name in layout}
        self._predict = self.devices.predictor(self.model)

    def fresh(self, seed: int) -> keras.Model:
        """Return another model of this shape, initialised from `seed`."""
        policy = "mixed_bfloat16" if self._mixed else "float32"
        with devices.BUILDING, self.devices.scope(), _seeded(seed), _policy(policy):
            return assemble(self.recipe, self.layout)

    def initialised(self, seed: int) -> keras.Model:
        """As `fresh`, for reading only. It spares building a model while this network's own still has that start."""
        return self.model if self.untrained and seed == self.recipe.train.seed else self.fresh(seed)

    def named(self, weights: Weights) -> dict[str, np.ndarray]:
        """Return weights in the model's order under their names, as they are stored.

        Those that a fine-tuned encoder froze are left out, since its published files hold them.
        """
        return {
            name: values
            for name, values in zip(self.weight_names, weights, strict=True)
            if not (name in self._published and np.array_equal(values, self._published[name]))
        }

    def in_order(self, stored: Mapping[str, np.ndarray]) -> Weights:
        """Undo `named`, refusing weights that are not exactly this model's."""
        stored = {**self._published, **stored}
        shapes = {name: tuple(weight.shape) for name, weight in zip(self.weight_names, self.model.weights, strict=True)}
        faults = {
            "are missing": shapes.keys() - stored.keys(),
            "have no place in the network": stored.keys() - shapes.keys(),
            "have another shape": {
                name for name in shapes.keys() & stored.keys() if stored[name].shape != shapes[name]
            },
        }
        if listed := [f"{len(names)} {fault}, such as {min(names)}" for fault, names in faults.items() if names]:
            raise KmmError(
                f"The saved weights do not fit the network: {'; '.join(listed)}. An encoder or fusion has changed "
                "since the model was saved. Install the version that trained it, or train it again."
            )
        return [stored[name] for name in self.weight_names]

    def step_size(self, inputs: Inputs, rows: np.ndarray, batch_size: int) -> StepSize:
        """Judge the arrays of a step on `batch_size` of these rows. Those inside a pretrained network are large."""
        values = batch_size * sum(inputs[name].lengths[rows].mean() * width for name, width in self._widths.items())
        if devices.is_crowded() and not self.pretrained and values <= 4 * _FEW_VALUES:
            return "tiny"  # one thread takes the least CPU time, and the other cores have fits of their own
        if self.pretrained or values > _FEW_VALUES:
            return "large"
        return "small" if values > _FEW_VALUES / 4 else "tiny"

    def scores(self, weights: Sequence[PlacedWeights], inputs: Mapping[str, Prepared], rows: np.ndarray) -> np.ndarray:
        """Return these rows' `(samples, width)` scores, as a mean over the sets of `weights`. Nothing is changed."""
        scores = np.empty((rows.max() + 1, self.model.output.shape[-1]))
        for batch, arrays in self.batches(inputs, rows):
            by_weights = [self._predict(arrays, placed)[: len(batch)] for placed in weights]
            scores[batch] = np.mean(by_weights, axis=0, dtype=np.float64)
        return scores[rows]

    def batches(self, inputs: Mapping[str, Prepared], rows: np.ndarray) -> Iterable[tuple[np.ndarray, Any]]:
        """Return, for prediction, each batch's rows and its arrays, which may go on with rows that only fill it."""
        size = _LARGEST_BATCH if self.whole_graph else 4 * self.recipe.train.batch_size
        if not self.pretrained and all(prepared.widths is None for prepared in inputs.values()):
            most = sum(max(inputs[name].lengths[rows].max(), 1) * width for name, width in self._widths.items())
            size = max(size, min(_LARGEST_BATCH, 2 ** int(math.log2(1 + _FEW_VALUES / most))))
        batches = Batcher(inputs, rows, size, self.devices.static, self.devices.local)
        return ahead(batches) if len(rows) > size else batches


def _token_width(model: keras.Model, name: str) -> int:
    """The most values that a token of this input has. A bag of terms has no vectors before it is pooled."""
    outputs = keras.tree.flatten([layer.output for layer in model.layers if layer.name.startswith(input_key(name, ""))])
    if not any(output.shape[1] is None and output.shape[2:] for output in outputs):
        return 1
    return max(math.prod(filter(None, output.shape[2:])) for output in outputs)


class Networks:
    """The networks that one recipe has needed so far, by shape."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._built: dict[tuple[str, bool, Devices], Network] = {}

    def get(self, layout: Layout, mixed: bool = False) -> Network:
        key = digest(layout), mixed, devices.current()
        with devices.BUILDING:
            if key not in self._built:
                self._built[key] = Network(self._recipe, layout, mixed)
        return self._built[key]


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras draws each initialiser's and dropout's seed from Python's generator, which is put back afterwards."""
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)


@contextmanager
def _policy(name: str) -> Iterator[None]:
    """Keras keeps a policy for each thread."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
