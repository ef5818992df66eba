import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from bayesprov.blas import one_blas_thread


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_overlapping_fits_keep_one_thread_until_the_last_ends():
    np.ones((2, 2)) @ np.ones(2)  # loads the library
    if not threads():
        pytest.skip("this BLAS has no thread setting, as with Apple's Accelerate")
    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
