import numpy as np
import pytest

import kmm
from kmm.network.batching import Batcher, ahead


def counting(lengths):
    """Each step holds its sample's number plus one."""
    values = np.repeat(np.arange(1, len(lengths) + 1), lengths).astype(np.float32)[:, None]
    return kmm.Prepared(kmm.Prepared.offsets_of(lengths), {"tokens": values})


@pytest.mark.parametrize("static", [False, True])
def test_every_sample_comes_once_and_whole_with_little_padding(static):
    lengths = np.random.default_rng(0).geometric(0.04, 5000) - 1
    batcher = Batcher({"a": counting(lengths)}, np.arange(5000), 64, static, multiple=3)
    plan, shapes, steps = batcher.plan(np.random.default_rng(1)), set(), 0
    assert sorted(np.concatenate(plan)) == list(range(5000))
    for rows in plan:
        batch = batcher.arrays(batcher.padded(rows))
        assert len(batch["a__mask"]) % 3 == 0
        assert batch["a__mask"].sum(1)[: len(rows)].tolist() == lengths[rows].tolist()
        assert batch["a__tokens"].sum((1, 2))[: len(rows)].tolist() == ((rows + 1) * lengths[rows]).tolist()
        shapes.add(batch["a__mask"].shape)
        steps += batch["a__mask"].size
    assert steps < (2.5 if static else 1.4) * lengths.sum()
    assert len(shapes) <= 3 or not static


def test_batches_made_ahead_keep_their_order_and_their_error():
    def batches():
        yield from range(50)
        raise kmm.KmmError("an unreadable film")

    seen = []
    with pytest.raises(kmm.KmmError, match="an unreadable film"):
        seen.extend(ahead(batches()))
    assert seen == list(range(50))
