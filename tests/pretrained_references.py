"""What the tests of pretrained encoders share: transformers and timm as references, inputs, and a check."""

import importlib
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.settings import create

SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
DENSENET = "timm/densenet121.tv_in1k"


@cache
def _torchvision():
    """Import it even beside a CPU build of PyTorch, where its two compiled detection operators fail to load.

    Nothing here calls them, but the import needs them to be declared.
    """
    torch = pytest.importorskip("torch")
    try:
        pytest.importorskip("torchvision")
    except RuntimeError:
        for name in [name for name in sys.modules if name.split(".")[0] == "torchvision"]:
            del sys.modules[name]
        for operator in ("nms", "qnms"):
            torch.library.define(f"torchvision::{operator}", "(Tensor boxes, Tensor scores, float overlap) -> Tensor")
        importlib.import_module("torchvision")


def reference(library):
    _torchvision()
    return pytest.importorskip(library)


def film(seed, height=70, width=90):
    """Return grey bytes with smooth shapes and some grain."""
    random = np.random.default_rng(seed)
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    waves = np.sin(random.uniform(3, 20) * x + random.uniform(0, 6)) * np.cos(random.uniform(3, 20) * y)
    return (128 + 100 * waves + random.normal(0, 6, (height, width))).clip(0, 255).astype(np.uint8)


def records(kind, samples):
    """Return the notes or image paths in these lists, one list for each sample."""
    items = pd.Series([str(item) for sample in samples for item in sample], dtype=TEXT)
    owners = [number for number, sample in enumerate(samples) for _ in sample]
    return kmm.Records.of(kind, items.to_frame("text" if kind == "text" else "path"), owners, len(samples))


def check_fine_tuning(encoder, data, expected, path, rate=0.01):
    """Check that `encoder` starts from the `expected` vectors, ignores padding, learns, and can be saved and loaded."""
    from kmm.toolkit.layers import keras, ops

    [preparer] = map(create, encoder.preparers())
    preparer.fit(data, np.arange(len(data)))
    prepared = preparer.transform(data)
    batch = prepared.batch(np.arange(len(data)), prepared.lengths.max())
    mask, values = batch["mask"], batch[preparer.gives]
    inputs = [keras.Input((None, *values.shape[2:]), dtype=values.dtype.name), keras.Input((None,), dtype="bool")]
    model = keras.Model(inputs, encoder.bind("tuned", prepared.sizes)(inputs[0], mask=inputs[1])[0])
    model.compile(keras.optimizers.SGD(rate), "mse", run_eagerly=keras.backend.backend() != "jax")

    def tokens(model):
        return model.predict_on_batch([values, mask])

    values[~mask] = 7
    before, statistics = tokens(model), [ops.convert_to_numpy(w).copy() for w in model.non_trainable_weights]
    assert before[mask] == pytest.approx(expected, abs=1e-4)
    assert not before[~mask].any()
    model.train_on_batch([values, mask], np.zeros_like(before))
    after = tokens(model)
    assert 0 < np.square(after).sum() < np.square(before).sum()
    assert all(map(np.array_equal, statistics, map(ops.convert_to_numpy, model.non_trainable_weights)))
    model.save(path)
    assert tokens(keras.saving.load_model(path, compile=False)) == pytest.approx(after, abs=1e-5)
