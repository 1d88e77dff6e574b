import numpy as np
import pytest
from scipy.special import softmax

from by_hand import numpy
from kmm_temporal import DecayAttention


@pytest.mark.portable
def test_it_equals_plain_loops():
    random, layer = np.random.default_rng(0), DecayAttention(width=4)
    tokens, lengths = random.normal(size=(3, 5, 2)).astype(np.float32), [5, 2, 0]
    mask = np.arange(5) < np.array(lengths)[:, None]
    tokens[~mask] = np.nan
    layer(tokens, mask=mask)
    weights = layer.patterns.kernel, layer.patterns.bias, layer.interest.kernel, layer.haste
    kernel, bias, interest, haste = values = [random.normal(size=own.shape).astype(np.float32) for own in weights]
    for weight, value in zip(weights, values, strict=True):
        weight.assign(value)

    pooled, present = map(numpy, layer(tokens, mask=mask))
    for steps, length, result in zip(tokens, lengths[:2], pooled, strict=False):
        steps, age = steps[:length], np.arange(length)[::-1, None]
        patterns = np.maximum(steps @ kernel + bias, 0)
        attention = softmax(patterns @ interest - age * np.exp(haste) * np.geomspace(0.02, 1, 4), axis=0)
        rise = np.polyfit(np.arange(length), steps, 1)[0] * (length - 1 / length) / 2
        expected = [(attention * patterns).sum(axis=0), patterns.mean(axis=0), steps[-1], steps.mean(axis=0), rise]
        np.testing.assert_allclose(result[0], np.concatenate(expected), atol=1e-5)
    assert not pooled[2].any() and present.tolist() == [[True], [True], [False]]
