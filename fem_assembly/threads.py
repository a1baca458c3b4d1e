"""Sharing a loop among CPU threads.

The kernels release the GIL, so plain threads run them in parallel. Unlike Numba's `parallel=True`,
that compiles quickly and is safe in a forked child and under concurrent calls.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

_BYTES_PER_COPY = 1 << 22
_PIECES_PER_THREAD = 8  # evens out rows of unequal cost, and cores of unequal speed


def thread_count() -> int:
    """Numba's setting: `NUMBA_NUM_THREADS`, or `numba.set_num_threads`."""
    return int(numba.get_num_threads())


def in_parallel(
    task: Callable[..., Any],
    count: int,
    grain: int,
    scratch: Callable[[], tuple[Any, ...]] = tuple,
) -> None:
    """Call `task(start, stop, *scratch())` on pieces of `range(count)`, `grain` or more long.

    Each thread makes its scratch once.
    """
    threads = min(thread_count(), count // grain) if count >= 2 * grain else 1
    if threads == 1:
        task(0, count, *scratch())
        return
    pieces = min(threads * _PIECES_PER_THREAD, count // grain)
    pending = iter(range(pieces))

    def work() -> None:
        own = scratch()
        for piece in pending:
            task(piece * count // pieces, (piece + 1) * count // pieces, *own)

    helpers = [_pool(os.getpid()).submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()


def copy_in_parallel(source: NDArray[Any], destination: NDArray[Any]) -> None:
    """`destination[...] = source`. Much of its cost is page faults, which threads take at once."""
    source, destination = np.atleast_1d(source, destination)

    def copy(start: int, stop: int) -> None:
        destination[start:stop] = source[start:stop]

    in_parallel(copy, len(source), rows_per_copy(destination))


def rows_per_copy(array: NDArray[Any]) -> int:
    """How many of the array's rows are worth a thread's while to copy."""
    return max(1, _BYTES_PER_COPY // max(1, array[:1].nbytes))


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "fem_assembly")
