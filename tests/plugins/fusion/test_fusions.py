import numpy as np
import pytest

import by_hand
from kmm_fusion.co_attention import CoAttention
from kmm_fusion.concat import Concat
from kmm_fusion.transformer import Transformer

pytestmark = pytest.mark.portable
# Given out of alphabetical order. The samples have both inputs, one, the other and neither.
INPUTS = {"notes": by_hand.padded([2, 0, 1, 0], 3, seed=1), "days": by_hand.padded([3, 2, 0, 0], 4)}
NAMES = [["notes", "days"], ["days"]]


def fused_and_rows(fusion, names):
    """Yield each sample's result, and its inputs' real tokens in alphabetical order."""
    tokens, masks = ({name: INPUTS[name][part] for name in names} for part in (0, 1))
    fusion(tokens, masks)
    by_hand.randomise(fusion)
    for i, fused in enumerate(by_hand.numpy(fusion(tokens, masks))):
        yield fused, [tokens[name][i, masks[name][i]] for name in sorted(names)]


def pooled(rows, how):
    return how(rows, axis=0) if len(rows) else np.zeros(rows.shape[1])


@pytest.mark.parametrize("units", [(), (5, 6)])
def test_concat(units):
    fusion = Concat(units, dropout=0.5, pool="max")
    for fused, inputs in fused_and_rows(fusion, NAMES[0]):
        expected = by_hand.head(fusion.head, np.hstack([pooled(rows, np.max) for rows in inputs]))
        np.testing.assert_allclose(fused, expected, atol=1e-5)


@pytest.mark.parametrize("names", NAMES)
def test_transformer(names):
    fusion = Transformer(width=4, heads=2, units=(9,))
    for fused, inputs in fused_and_rows(fusion, names):
        rows = np.vstack(list(map(by_hand.entry, fusion.entries, inputs)))
        expected = by_hand.head(fusion.head, pooled(by_hand.attention(fusion.attention, rows, rows), np.max))
        np.testing.assert_allclose(fused, expected, atol=1e-4)


@pytest.mark.parametrize("names", NAMES)
def test_co_attention(names):
    fusion = CoAttention(width=4, heads=2, units=(9,))
    for fused, inputs in fused_and_rows(fusion, names):
        rows = list(map(by_hand.entry, fusion.entries, inputs))
        attended = map(by_hand.attention, fusion.blocks, rows, rows[::-1])
        expected = by_hand.head(fusion.head, np.hstack([pooled(part, np.mean) for part in attended]))
        np.testing.assert_allclose(fused, expected, atol=1e-4)
