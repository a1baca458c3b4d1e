"""A real GPU: CuPy's memory and streams, and Numba's launches."""

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...arrays import Array
from ...compilation import portable
from ...errors import DeviceError
from ...threads import copy_in_parallel
from .arguments import lowered, signature_of
from .backend import CudaBackend
from .compiler import cuda

_SMALLEST_GRID = 128  # Numba warns of any launch with fewer thread blocks
_SMALL_TRANSFER = 1 << 20
_STAGING_BYTES = 1 << 25
_address = operator.attrgetter("data.ptr")


class Gpu(CudaBackend):
    """Work is queued on CuPy's current stream."""

    xp = cupy

    def __init__(self, index: int) -> None:
        self._index = index
        # A launch now finds a broken installation while "auto" can still choose the CPU.
        self.for_each(_clear, 1, cupy.ones(1))
        self.wait()

    def describe(self) -> str:
        return str(cupy.cuda.runtime.getDeviceProperties(self._index)["name"].decode())

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            with cupy.cuda.Device(self._index):
                yield
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise self._out_of_memory(error._size) from None

    def wait(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def launch(self, kernel: Callable[..., None], blocks: int, threads: int, *args: Any) -> None:
        kinds, values = lowered(args, _address)
        stream = _numba_stream(self._index, cupy.cuda.get_current_stream().ptr)
        _compiled(self._index, kernel, kinds)[max(blocks, _SMALLEST_GRID), threads, stream](*values)

    def stable_order(self, keys: Array) -> Array:
        try:
            return cupy.argsort(keys)
        except cupy.cuda.memory.OutOfMemoryError:
            raise
        except (MemoryError, RuntimeError) as error:
            if "alloc" not in str(error):
                raise
            # Thrust reports no size. It works on a copy of the keys and of their 64-bit places.
            raise self._out_of_memory(keys.nbytes + 8 * keys.size) from None

    def asarray(self, array: Array, dtype: DTypeLike, copy: bool = False) -> Array:
        if isinstance(array, cupy.ndarray):
            return cupy.array(array, dtype, copy=True if copy else None, order="C")
        if array.nbytes < _SMALL_TRANSFER:
            return cupy.asarray(np.asarray(array, dtype, order="C"), blocking=True)
        result = cupy.empty(array.shape, dtype)
        for rows, staging in _staged(result):
            copy_in_parallel(array[rows], staging)
            result[rows].set(staging)
            self.wait()
        return result

    def to_host(self, array: Array, copy: bool = False) -> NDArray[Any]:
        if array.nbytes < _SMALL_TRANSFER:
            return array.get()
        result = np.empty(array.shape, array.dtype)
        for rows, staging in _staged(array):
            array[rows].get(out=staging)
            copy_in_parallel(staging, result[rows])
        return result

    def _out_of_memory(self, wanted: int) -> DeviceError:
        pool = cupy.get_default_memory_pool()
        held, total = pool.used_bytes(), cupy.cuda.Device(self._index).mem_info[1]
        limit = (
            f", of which CuPy may use {_megabytes(pool.get_limit())}" if pool.get_limit() else ""
        )
        return DeviceError(
            f"out of GPU memory: this step needed {_megabytes(wanted)} on top of the "
            f"{_megabytes(held)} that CuPy holds; the GPU has {_megabytes(total)}{limit}. "
            'Free other arrays, or use device="cpu"'
        )


def current_gpu() -> Gpu:
    return _gpu(cupy.cuda.runtime.getDevice())


_gpu = functools.cache(Gpu)


@functools.cache
def _compiled(gpu: int, kernel: Callable[..., None], kinds: tuple[Any, ...]) -> Any:
    return cuda.jit(signature_of(kinds), cache=True)(kernel)


@functools.lru_cache
def _numba_stream(gpu: int, handle: int) -> Any:
    return cuda.external_stream(handle) if handle else 0


def _staged(array: Array) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Runs of rows, each with pinned host memory to pass through.

    Threads fill or empty it several times faster than the driver copies pageable memory.
    """
    step = max(1, _STAGING_BYTES // array[:1].nbytes)
    staging = cupyx.empty_pinned(array[:step].shape, array.dtype)
    for start in range(0, len(array), step):
        yield slice(start, start + step), staging[: len(array) - start]


def _megabytes(count: int) -> str:
    return f"{count / 1e6:,.1f} MB"


@portable
def _clear(index: int, array: Array) -> None:
    array[index] = 0
