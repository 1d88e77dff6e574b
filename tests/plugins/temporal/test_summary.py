import numpy as np
import pytest

from by_hand import numpy
from kmm_temporal.summary import Summary


@pytest.mark.portable
def test_the_newest_step_the_earlier_mean_and_the_count():
    tokens = np.array([[[1], [3], [7]], [[5], [np.nan], [9]], [[2], [2], [2]]], np.float32)
    summary, mask = Summary()(tokens, mask=np.array([[1, 1, 1], [1, 0, 0], [0, 0, 0]], bool))
    assert numpy(summary)[:, 0] == pytest.approx(np.array([[7, 2, np.log(3)], [5, 0, 0], [0, 0, 0]]))
    assert numpy(mask).tolist() == [[True], [True], [False]]
