import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kmm.base.minimising import minimise


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_it_finds_the_least_point_within_the_bounds_and_gives_the_threads_back():
    def distance(point):
        return np.sum((point - [0.25, 3]) ** 2)

    minimise(distance, np.zeros(2))  # so that SciPy's own BLAS is loaded
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert minimise(distance, np.zeros(2), bounds=[(0, 1)] * 2) == pytest.approx([0.25, 1], abs=1e-6)
        assert blas_threads() == before
