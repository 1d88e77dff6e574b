"""Each conformance check catches a plugin that is wrong in its way."""

import numpy as np
import pytest

import kmm
from kmm.testing import check_encoder, check_fusion
from kmm.toolkit.layers import keras, masked, ops, pool


def encoder(function):
    class Sample(kmm.Encoder):
        def __init__(self, width: int = 4):
            super().__init__()
            self.dense = keras.layers.Dense(width, name="dense")
            self.unsaved = np.random.default_rng().normal(size=width).astype(np.float32)

        def call(self, tokens, mask):
            return function(self, self.dense(tokens), mask)

    return Sample


def fusion(function):
    class Sample(kmm.Fusion):
        def __init__(self):
            super().__init__()
            self.unsaved = np.random.default_rng().normal(size=13).astype(np.float32)

        def call(self, tokens, masks):
            return function(self, lambda join: ops.concatenate([join(tokens[n], masks[n]) for n in sorted(tokens)], 1))

    return Sample


def unsafe_mean(tokens, mask):
    return ops.sum(masked(tokens, mask), axis=1) / ops.sum(ops.cast(mask, "float32"), axis=1, keepdims=True)


WRONG_ENCODERS = [
    ("shapes", lambda self, x, mask: x),
    ("shapes", lambda self, x, mask: (pool(x, mask), mask)),
    ("shapes", lambda self, x, mask: (x[:, :1], mask)),
    ("shapes", lambda self, x, mask: (ops.flip(x, 1), ops.flip(mask, 1))),
    ("absent input", lambda self, x, mask: (x, ops.ones_like(mask))),
    ("absent input", lambda self, x, mask: (x + unsafe_mean(x, mask)[:, None], mask)),
    ("independence from the batch", lambda self, x, mask: (x - ops.mean(masked(x, mask), 0, keepdims=True), mask)),
    ("masks", lambda self, x, mask: (x + ops.sum(x, 1, keepdims=True), mask)),
    ("padding", lambda self, x, mask: (x + ops.mean(masked(x, mask), 1, keepdims=True), mask)),
    ("gradients", lambda self, x, mask: (ops.stop_gradient(x), mask)),
    ("gradients", lambda self, x, mask: (masked(x / ops.norm(x, axis=-1, keepdims=True), mask), mask)),
    ("saving", lambda self, x, mask: (x + self.unsaved, mask)),
]
WRONG_FUSIONS = [
    ("shapes", lambda self, joined: joined(pool)[:, None]),
    ("absent input", lambda self, joined: joined(unsafe_mean)),
    ("independence from the batch", lambda self, joined: ops.cumsum(joined(pool), axis=0)),
    ("masks", lambda self, joined: joined(lambda x, mask: ops.sum(x, 1))),
    ("padding", lambda self, joined: joined(lambda x, mask: ops.mean(masked(x, mask), 1))),
    ("gradients", lambda self, joined: ops.stop_gradient(joined(pool))),
    ("saving", lambda self, joined: joined(pool) + self.unsaved),
]


@pytest.mark.parametrize(("check", "function"), WRONG_ENCODERS)
def test_a_wrong_encoder_is_caught(check, function):
    with pytest.raises(AssertionError, match=f"Sample fails the check of {check}:"):
        check_encoder(encoder(function))


@pytest.mark.parametrize(("check", "function"), WRONG_FUSIONS)
def test_a_wrong_fusion_is_caught(check, function):
    with pytest.raises(AssertionError, match=f"Sample fails the check of {check}:"):
        check_fusion(fusion(function))


@pytest.mark.portable
def test_unregistered_classes_and_instances_pass_with_their_settings():
    widths = set()
    right = encoder(lambda self, x, mask: widths.add(x.shape[-1]) or (x, mask))
    check_encoder(right, width=3)
    check_encoder(right(width=6))
    check_fusion(fusion(lambda self, joined: joined(pool)))
    assert widths == {3, 6}


def test_declarations_are_checked():
    class Deaf(kmm.Encoder):
        accepts = "sound"

    with pytest.raises(AssertionError, match="declarations: it accepts 'sound'"):
        check_encoder(Deaf)
    with pytest.raises(AssertionError, match=r"does not subclass kmm\.Fusion"):
        check_fusion(Deaf)


def test_a_frozen_encoder_that_reads_its_batch_is_caught():
    class Centred(kmm.Pretrained):
        reads, width = "text", 1

        def checkpoint(self):
            return {"name": "centred", "sha256": "0", "corpus": "none"}

        def __init__(self):
            super().__init__(trainable=False)

        def extract(self, items):
            sizes = np.array([len(item) for item in items], np.float32)
            yield from (sizes - sizes.mean()).reshape(-1, 1, 1)

    with pytest.raises(AssertionError, match="independence from the batch"):
        check_encoder(Centred)
