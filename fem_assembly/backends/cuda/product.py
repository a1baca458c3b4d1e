"""The GPU's matrix-vector product."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array
from ...compilation import kernel_factory
from ...pattern import Pattern
from .compiler import cuda
from .indexing import u32

if TYPE_CHECKING:
    from .backend import CudaBackend

_AT_ONCE = 2  # columns that a thread loads before it waits for any


def _shape(components: int) -> tuple[int, int]:
    """The threads that share a block row, and those in a thread block."""
    return 16 if components > 1 else 4, 192 if components <= 32 else 16


@kernel_factory
def product_kernel(components: int) -> Callable[..., None]:
    group, threads = _shape(components)
    nodes_per_block, n_partials = threads // group, threads * components

    def multiply(
        n_nodes: int,
        indptr: Array,
        indices: Array,
        blocks: Array,
        x: Array,
        adds: bool,
        addend: Array,
        y: Array,
    ) -> None:
        """A group of threads shares a block row's columns, and one thread finishes each row."""
        partials = cuda.shared.array(n_partials, np.float64)
        totals = cuda.local.array(components, np.float64)
        thread, first_node = u32(cuda.threadIdx.x), u32(cuda.blockIdx.x) * nodes_per_block
        node = first_node + thread // group
        for r in range(components):
            totals[r] = 0.0
        if node < n_nodes:
            first, column = indptr[node], u32(thread % group)
            n_columns = u32((indptr[node + 1] - first) * components)
            while column < n_columns:
                for turn in range(_AT_ONCE):
                    wanted = u32(column + turn * group)
                    own = min(wanted, u32(n_columns - 1))
                    block, c = first + u32(own // components), u32(own % components)
                    factor = x[indices[block] * components + c]
                    factor = factor if wanted < n_columns else 0.0
                    for r in range(components):
                        totals[r] += blocks[(block * components + r) * components + c] * factor
                column = u32(column + _AT_ONCE * group)
        for r in range(components):
            partials[thread * components + r] = totals[r]
        cuda.syncthreads()
        i = thread
        while i < nodes_per_block * components:
            dof, total = first_node * components + i, 0.0
            if dof < n_nodes * components:
                for lane in range(group):
                    total += partials[
                        u32((i // components * group + lane) * components + i % components)
                    ]
                y[dof] = total + addend[dof] if adds else total
            i = u32(i + threads)

    return multiply


def multiply(
    backend: "CudaBackend", pattern: Pattern, blocks: Array, x: Array, add: Array, y: Array
) -> None:
    kernel, (group, threads) = product_kernel(blocks.shape[1]), _shape(blocks.shape[1])
    matrix = pattern.n_nodes, pattern.indptr, pattern.indices, blocks
    vectors = x, add is not None, y if add is None else add, y
    backend.launch(kernel, -(-pattern.n_nodes * group // threads), threads, *matrix, *vectors)
