"""The GPU's matrix-vector product."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array
from ...compilation import kernel_factory, portable
from ...pattern import Pattern
from .compiler import cuda
from .indexing import u32

if TYPE_CHECKING:
    from .backend import CudaBackend

THREADS = 128
LANES = 4  # threads that share one scalar row


@kernel_factory
def product_kernel(components: int) -> Callable[..., None]:
    @portable
    def row_times(blocks: Array, indices: Array, x: Array, block: int, r: int) -> float:
        row, column = (block * components + r) * components, indices[block] * components
        total = 0.0
        for c in range(components):
            total += blocks[row + c] * x[column + c]
        return total

    def multiply(
        n_dofs: int,
        indptr: Array,
        indices: Array,
        blocks: Array,
        x: Array,
        adds: bool,
        addend: Array,
        y: Array,
    ) -> None:
        """A group of threads shares a row's blocks, and one thread adds up their partial sums."""
        partial = cuda.shared.array(THREADS, np.float64)
        thread, first_dof = (
            u32(cuda.threadIdx.x),
            u32(cuda.blockIdx.x) * (THREADS // LANES),
        )
        dof, total = first_dof + thread // LANES, 0.0
        if dof < n_dofs:
            node, r = dof // components, dof % components
            block, end = indptr[node] + thread % LANES, indptr[node + 1]
            while block + LANES < end:  # two blocks at a time keep more loads in flight
                first = row_times(blocks, indices, x, block, r)
                total += first + row_times(blocks, indices, x, block + LANES, r)
                block += 2 * LANES
            if block < end:
                total += row_times(blocks, indices, x, block, r)
        partial[thread] = total
        cuda.syncthreads()
        dof, total = first_dof + thread, 0.0
        if thread < THREADS // LANES and dof < n_dofs:
            for lane in range(LANES):
                total += partial[thread * LANES + lane]
            y[dof] = total + addend[dof] if adds else total

    return multiply


def multiply(
    backend: "CudaBackend", pattern: Pattern, blocks: Array, x: Array, add: Array, y: Array
) -> None:
    n_dofs, kernel = y.size, product_kernel(blocks.shape[1])
    matrix = n_dofs, pattern.indptr, pattern.indices, blocks
    vectors = x, add is not None, y if add is None else add, y
    backend.launch(kernel, -(-n_dofs * LANES // THREADS), THREADS, *matrix, *vectors)
