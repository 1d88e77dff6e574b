import numpy as np
import pytest

import by_hand
import kmm
from kmm.toolkit.layers import TokenDropout
from kmm_temporal.transformer import TemporalTransformer


@pytest.mark.portable
@pytest.mark.parametrize(("output", "width"), [("steps", 3), ("cls", 8)])
def test_equals_a_calculation_without_padding(output, width):
    tokens, mask = by_hand.padded([4, 1, 0], width)
    layer = TemporalTransformer(width=8, heads=2, layers=2, output=output)
    layer(tokens, mask=mask)
    by_hand.randomise(layer)
    found, real = map(by_hand.numpy, layer(tokens, mask=mask))
    assert np.isfinite(found).all()
    assert not real[2].any()
    assert (layer.entry.projection is None) == (width == 8)
    for i in range(2):
        rows = by_hand.entry(layer.entry, tokens[i, mask[i]])
        rows = np.vstack([layer.summary.numpy()[0], rows]) if output == "cls" else rows
        for block in layer.blocks:
            rows = by_hand.attention(block, rows, rows)
        np.testing.assert_allclose(found[i, real[i]], rows[:1] if output == "cls" else rows, atol=1e-4)


def test_the_cls_reading_conforms():
    kmm.testing.check_encoder(TemporalTransformer, width=8, output="cls")


def test_dropout_draws_once_for_a_sample_and_keeps_the_mean():
    dropped = by_hand.numpy(TokenDropout(0.25, seed=0)(np.ones((50, 3, 200), np.float32), training=True))
    assert (dropped == dropped[:, :1]).all()
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert dropped.mean() == pytest.approx(1, abs=0.03)


def test_heads_must_divide_the_width():
    with pytest.raises(kmm.KmmError, match="multiple of heads"):
        TemporalTransformer(width=10)
