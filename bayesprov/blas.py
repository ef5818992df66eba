"""Hold BLAS to one thread. Its sums then do not depend on the cores, which our own threads use."""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  loads SciPy's own BLAS, so that the controller finds it
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def one_blas_thread() -> AbstractContextManager[object]:
    return _controller().limit(limits=1, user_api="blas")
