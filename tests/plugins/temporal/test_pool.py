import numpy as np
import pytest

from by_hand import numpy
from kmm_temporal.pool import Pool


@pytest.mark.portable
@pytest.mark.parametrize(("how", "expected"), [("mean", [-2, 3]), ("max", [-1, 4]), ("last", [-3, 4])])
def test_only_real_steps_are_pooled(how, expected):
    tokens = np.array([[[-1, 2], [-3, 4], [np.nan, 1e38]], [[np.inf, np.nan]] * 3], np.float32)
    pooled, mask = Pool(how)(tokens, mask=np.array([[True, True, False], [False] * 3]))
    assert numpy(pooled).tolist() == [[expected], [[0, 0]]]
    assert numpy(mask).tolist() == [[True], [False]]
