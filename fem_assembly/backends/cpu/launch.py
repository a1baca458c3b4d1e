"""Compiling kernels for the CPU, and running them on threads."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from ...compilation import kernel_factory
from ...threads import in_parallel

GRAIN = 1024  # items that are worth waking a thread for


@functools.cache
def compiled(kernel: Callable[..., None]) -> Callable[..., None]:
    # No kernel allocates, so none needs Numba's runtime and its atomic reference counts.
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "nsz"},
        "_nrt": False,
    }
    return njit(cache=True, **options)(kernel)


def launch(
    kernel: Callable[..., None],
    count: int,
    *arguments: Any,
    grain: int = GRAIN,
    scratch: Callable[[], tuple[Any, ...]] = tuple,
) -> None:
    """Run `kernel(start, stop, *arguments, *scratch())` over pieces of `range(count)`."""
    run, flat = compiled(kernel), _flattened(arguments)
    in_parallel(lambda start, stop, *own: run(start, stop, *flat, *own), count, grain, scratch)


@kernel_factory
def loop_over(body: Callable[..., None]) -> Callable[..., None]:
    def loop(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
        for index in range(max(start, 0), stop):  # the bound tells the compiler the index's sign
            body(index, *arguments)

    return loop


@kernel_factory
def loop_over_blocks(body: Callable[..., None]) -> Callable[..., None]:
    def loop(start: int, stop: int, indptr: Any, arguments: tuple[Any, ...]) -> None:
        for row in range(max(start, 0), stop):
            for block in range(indptr[row], indptr[row + 1]):
                body(row, np.int64(block), *arguments)

    return loop


def _flattened(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        flat = argument.reshape(-1)
        return flat.view(np.uint32) if flat.dtype == np.int32 else flat
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)(map(_flattened, argument))
    return argument
