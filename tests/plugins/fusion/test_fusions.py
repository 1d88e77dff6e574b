import numpy as np
import pytest

import by_hand
import kmm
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


@pytest.mark.parametrize(("names", "layers"), [(NAMES[0], 2), (NAMES[1], 1)])
def test_transformer(names, layers):
    fusion = Transformer(width=4, heads=2, units=(9,), layers=layers)
    assert len(fusion.further) == layers - 1
    for fused, inputs in fused_and_rows(fusion, names):
        rows = np.vstack(list(map(by_hand.entry, fusion.entries, inputs)))
        for block in (fusion.attention, *fusion.further):
            rows = by_hand.attention(block, rows, rows)
        np.testing.assert_allclose(fused, by_hand.head(fusion.head, pooled(rows, np.max)), atol=1e-4)


@pytest.mark.parametrize("as_in_must", [True, False])
def test_musts_fusion_sees_neither_the_order_of_days_nor_the_length_of_tokens(as_in_must):
    settings = kmm.Recipe.load("must/no-temporal").fusion.settings if as_in_must else {}
    fusion, random = Transformer(width=4, heads=2, **settings), np.random.default_rng(0)
    days, notes = (np.float32(random.normal(size=(2, 3, width))) for width in (4, 6))

    def fused(days, notes):
        masks = dict.fromkeys(("days", "notes"), np.ones((2, 3), bool))
        return by_hand.numpy(fusion({"days": days, "notes": notes}, masks))

    fused(days, notes)
    by_hand.randomise(fusion)
    for changed in (fused(days[:, ::-1].copy(), notes), fused(days, 19 * notes)):
        assert np.allclose(changed, fused(days, notes), atol=1e-3) == as_in_must


@pytest.mark.parametrize("names", NAMES)
def test_co_attention(names):
    fusion = CoAttention(width=4, heads=2, units=(9,))
    for fused, inputs in fused_and_rows(fusion, names):
        rows = list(map(by_hand.entry, fusion.entries, inputs))
        attended = map(by_hand.attention, fusion.blocks, rows, rows[::-1])
        expected = by_hand.head(fusion.head, np.hstack([pooled(part, np.mean) for part in attended]))
        np.testing.assert_allclose(fused, expected, atol=1e-4)
