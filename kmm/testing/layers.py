"""Conformance checks for encoders and fusions. They run on any backend, on tiny invented inputs."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kmm.cohorts.prepared import Prepared
from kmm.network.encoder import Encoder, Fusion, Pretrained, keras
from kmm.testing import examples
from kmm.testing.assertions import check, close, fresh, require
from kmm.testing.extractors import check_extractor

__all__ = ["check_encoder", "check_fusion"]

Batch = dict[str, np.ndarray]
_SAMPLES = np.arange(6)


def check_encoder(encoder: type[Encoder] | Encoder, /, **settings: Any) -> None:
    """Check an encoder's shapes, absent input, independence from the batch, masks, padding, gradients and saving.

    The examples follow from what it declares: `accepts`, `preparers` and `needs`. It need not be registered. Of a
    frozen pretrained encoder, `check_extractor` is run instead.

    Args:
        encoder: The class, or an instance whose settings are copied.
        **settings: Its constructor's arguments.

    Raises:
        AssertionError: A check failed. The message names it.

    Example:
        >>> import kmm, kmm_tabular
        >>> kmm.testing.check_encoder(kmm_tabular.MLP)
    """
    layer = fresh(encoder, Encoder, settings)
    with tempfile.TemporaryDirectory() as name:
        if isinstance(layer, Pretrained) and not layer.trainable:
            check_extractor(layer)
            return
        with check(layer, "declarations"):
            prepared = examples.prepared_for(layer, Path(name))
        _Trial(layer, {"input": prepared}).run(Path(name))


def check_fusion(fusion: type[Fusion] | Fusion, /, **settings: Any) -> None:
    """Make the checks of `check_encoder` on a fusion, with two inputs that differ in length and width.

    Args:
        fusion: The class, or an instance whose settings are copied.
        **settings: Its constructor's arguments.

    Raises:
        AssertionError: A check failed. The message names it.

    Example:
        >>> import kmm, kmm_fusion
        >>> kmm.testing.check_fusion(kmm_fusion.Concat, units=[8])
    """
    inputs = {"first": examples.tokens(8), "second": examples.tokens(5, examples.LENGTHS[::-1] // 2)}
    with tempfile.TemporaryDirectory() as name:
        _Trial(fresh(fusion, Fusion, settings), inputs).run(Path(name))


def _require_same(actual: list[np.ndarray], expected: list[np.ndarray], problem: str) -> None:
    mixed = keras.config.dtype_policy().compute_dtype != "float32"
    require(close(actual, expected, 5e-2) if mixed else close(actual, expected), problem)


class _Trial:
    """A layer in a small model of its own, which is built as the network is: for any batch size and length."""

    def __init__(self, layer: Encoder | Fusion, inputs: Mapping[str, Prepared]) -> None:
        self.layer, self.inputs = layer, inputs
        self.random = np.random.default_rng(0)
        # Trainable layers in front of the tokens show whether gradients get through to earlier encoders.
        self.probes: list[Any] = []

    def run(self, folder: Path) -> None:
        with check(self.layer, "shapes"):
            self.model = self._build()
            self._check_shapes()
        with check(self.layer, "absent input"):
            self._check_absent()
        expected = self._real(self._batch())
        with check(self.layer, "independence from the batch"):
            alone = [self._real(self._batch(np.array([sample])))[0] for sample in _SAMPLES[:4]]
            _require_same(alone, expected[:4], "a sample's result alone differs from its result among others.")
            _require_same(self._real(self._batch(_SAMPLES[::-1]))[::-1], expected, "the samples' order matters.")
        with check(self.layer, "masks"):
            _require_same(self._real(self._spoiled()), expected, "values under the mask change the result.")
        with check(self.layer, "padding"):
            _require_same(self._real(self._batch(padding=3)), expected, "more padding changes the result.")
            shortest = self._real(self._batch(_SAMPLES[2:3], padding=None))
            _require_same(shortest, expected[2:3], "a short sample's result changes when it has no padding.")
        with check(self.layer, "gradients"):
            self._check_gradients()
        with check(self.layer, "saving"):
            trained, cls = self._real(self._batch()), type(self.layer)
            self.model.save(folder / "model.keras")
            self.model = _compiled(keras.saving.load_model(folder / "model.keras", {cls.__name__: cls}, compile=False))
            _require_same(self._real(self._batch()), trained, "the reloaded layer differs. Keep its state in weights.")

    def _build(self) -> Any:
        symbols = {
            key: keras.Input((None, *array.shape[2:]), dtype=array.dtype.name, name=key)
            for key, array in self._batch().items()
        }
        if isinstance(self.layer, Fusion):
            tokens = {name: self._probed(symbols[f"{name}_tokens"]) for name in self.inputs}
            outputs = [self.layer(tokens, {name: symbols[f"{name}_mask"] for name in self.inputs})]
        else:
            [(name, prepared)] = self.inputs.items()
            arrays = [symbols[f"{name}_{key}"] for key in prepared.arrays]
            if self.layer.accepts == "tokens" and not self.layer.needs:
                arrays = [self._probed(*arrays)]
            named = {key: symbols[f"{name}_{key}"] for key in ("mask", *prepared.extras, *prepared.shared)}
            outputs = self.layer.bind("encoder", prepared.sizes)(*arrays, **named)
            require(isinstance(outputs, tuple | list) and len(outputs) == 2, "call must return (tokens, mask).")
        return _compiled(keras.Model(symbols, list(outputs)))

    def _probed(self, tokens: Any) -> Any:
        self.probes.append(keras.layers.Dense(tokens.shape[-1], use_bias=False, kernel_initializer="identity"))
        return self.probes[-1](tokens)

    def _batch(self, samples: np.ndarray = _SAMPLES, padding: int | None = 0) -> Batch:
        """Pad to the longest example and `padding` more; with `None`, only to the longest of `samples`."""
        batch: Batch = {}
        for name, prepared in self.inputs.items():
            length = prepared.lengths[samples if padding is None else _SAMPLES].max(initial=1) + (padding or 0)
            batch |= {f"{name}_{key}": array for key, array in prepared.batch(samples, length).items()}
        return batch

    def _spoiled(self) -> Batch:
        """Return the batch with large numbers, or other steps' codes, under the masks."""
        batch = self._batch()
        for name, prepared in self.inputs.items():
            mask = batch[f"{name}_mask"]
            for key in (*prepared.arrays, *prepared.extras):
                array = batch[f"{name}_{key}"]
                array[~mask] = self.random.choice(array[mask], (~mask).sum())
                if array.dtype.kind == "f":
                    array[~mask] += 100 * self.random.normal(size=array[~mask].shape)
        return batch

    def _outputs(self, batch: Batch) -> list[np.ndarray]:
        return keras.tree.flatten(self.model.predict_on_batch(batch))

    def _real(self, batch: Batch) -> list[np.ndarray]:
        """Return each sample's real tokens, or its fused vector."""
        values, *mask = self._outputs(batch)
        values = values.astype(np.float32)
        return [row[real] for row, real in zip(values, *mask, strict=True)] if mask else list(values)

    def _check_shapes(self) -> None:
        values, *masks = self._outputs(self._batch())
        rank, form = (3, "(batch, length, width)") if masks else (2, "(batch, width)")
        require(values.ndim == rank and len(values) == len(_SAMPLES), f"it returns {values.shape}, not {form}.")
        require(self.model.outputs[0].shape[-1] == values.shape[-1], "the width must be known before any data is.")
        for mask in masks:
            require(mask.dtype == bool and mask.shape == values.shape[:2], "the mask must be boolean (batch, length).")
            require((mask[:, :-1] >= mask[:, 1:]).all(), "real tokens must come before any padding.")
            require(mask.any(), "it masks every token.")

    def _check_absent(self) -> None:
        absent = np.all([prepared.lengths[_SAMPLES] == 0 for prepared in self.inputs.values()], axis=0)
        nothing = {
            key: np.zeros_like(array) if key.endswith("_mask") else array for key, array in self._batch().items()
        }
        for batch, rows in ((self._batch(), absent), (nothing, _SAMPLES)):
            values, *masks = self._outputs(batch)
            require(np.isfinite(values.astype(np.float32)).all(), "the result holds NaN or infinity.")
            require(not any(mask[rows].any() for mask in masks), "a fully masked sample must stay fully masked.")

    def _check_gradients(self) -> None:
        batch = self._batch()
        values, *masks = self._outputs(batch)
        direction = self.random.normal(size=values.shape)
        for mask in masks:
            direction[~mask] = 0
        groups = [layer.trainable_weights for layer in (self.layer, *self.probes) if layer.trainable_weights]
        if not groups:
            return
        before = [_flat(weights) for weights in groups]
        model = _compiled(keras.Model(self.model.input, self.model.outputs[0]))
        model.train_on_batch(batch, direction.astype(np.float32))
        for weights, old in zip(groups, before, strict=True):
            require(np.isfinite(_flat(weights)).all(), "a gradient is NaN or infinite, perhaps for an absent input.")
            require((_flat(weights) != old).any(), "no gradient reaches its weights, or the encoder before it.")


def _flat(weights: list[Any]) -> np.ndarray:
    return np.concatenate([weight.numpy().ravel() for weight in weights])


def _compiled(model: Any) -> Any:
    def loss(direction: Any, values: Any) -> Any:
        return keras.ops.sum(direction * values, axis=-1)

    # Only JAX is quicker compiled on so little data.
    eager = keras.backend.backend() != "jax"
    optimizer = keras.optimizers.SGD(0.01, clipnorm=1.0)
    model.compile(optimizer, loss, run_eagerly=eager, jit_compile=not eager, auto_scale_loss=False)
    return model
