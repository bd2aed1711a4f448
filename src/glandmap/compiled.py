"""Compiling the loops that no library has."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

import numba

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")


def kernel(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Compile a function on first use. It releases the GIL, so `map_threads` can run it on every core.

    Machine code is kept beside the source or, in a read-only install, in the user's cache folder. It is
    renewed only when the function's own file changes: keep the kernels that it calls in that file.
    Division by zero gives inf or nan, as in NumPy, and indices are not checked.
    """
    compile_ = partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        return compile_(cache=True)
    except RuntimeError:  # No folder is writable, as in some containers: compile in each run.
        return compile_()
