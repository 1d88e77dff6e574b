import numpy as np
import pytest
from scipy import sparse

import kmm
from kmm.cohorts.prepared import Lazy

FORMS = {
    "dense": np.asarray,
    "sparse": sparse.csr_array,
    "lazy": lambda values: Lazy(values.shape, values.dtype, values.__getitem__),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("least", "most", "length"), [(0, 0, 1), (1, 1, 1), (0, 5, 7), (0, 300, 300), (200, 200, 200)])
def test_a_batch_holds_each_samples_steps_and_then_zeros(form, least, most, length):
    rng = np.random.default_rng(0)
    samples = [rng.random((steps, 2), np.float32) + 1 for steps in rng.integers(least, most + 1, 20)]
    prepared = kmm.Prepared(kmm.Prepared.offsets_of(list(map(len, samples))), {"x": FORMS[form](np.vstack(samples))})
    chosen = rng.integers(20, size=30)
    batch = prepared.batch(chosen, length)
    wanted = np.stack([np.pad(samples[number], [(0, length - len(samples[number])), (0, 0)]) for number in chosen])
    np.testing.assert_array_equal(batch["x"], wanted, strict=True)
    np.testing.assert_array_equal(batch["mask"], wanted[..., 0] > 0, strict=True)
