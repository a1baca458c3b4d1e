"""The back end for CPU threads."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...arrays import Array, on_host
from ...forms.program import Program
from ...pattern import Pattern
from ...threads import copy_in_parallel, thread_count
from ...topology import CellBlock
from ..interface import BAD_ELEMENT, Backend, BlockSource, Target
from . import tables
from .launch import GRAIN, launch, loop_over, loop_over_blocks
from .product import product_kernel
from .rows import RowTables, row_kernel, star_kernel


class CpuBackend(Backend):
    name = "cpu"
    xp = np
    outruns_the_host = False
    sums_in_registers = 18

    corners_by_node = staticmethod(tables.corners_by_node)
    neighbours = staticmethod(tables.neighbours)
    copy = staticmethod(copy_in_parallel)

    def describe(self) -> str:
        return f"{thread_count()} thread{'s' * (thread_count() > 1)}"

    def wait(self) -> None:
        """Nothing is ever queued."""

    def active(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def asarray(self, array: Array, dtype: DTypeLike, copy: bool = False) -> Array:
        array = on_host(array)
        if not copy and array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
            return array
        result = np.empty(array.shape, dtype)
        copy_in_parallel(array, result)
        return result

    def to_host(self, array: Array, copy: bool = False) -> NDArray[Any]:
        return self.asarray(array, array.dtype, copy)

    def frozen(self, array: Array) -> Array:
        array.flags.writeable = False
        return array

    def for_each(self, body: Callable[..., None], count: int, *arguments: Any) -> None:
        launch(loop_over(body), count, arguments, grain=4 * GRAIN)

    def for_each_block(self, body: Callable[..., None], pattern: Pattern, *args: Any) -> None:
        launch(loop_over_blocks(body), pattern.n_nodes, pattern.indptr, args)

    def sum_blocks(
        self, cells: CellBlock, source: BlockSource, data: Any, target: Target, plainly: bool
    ) -> None:
        kernel = row_kernel(source, cells.element.n_nodes)
        _sum_rows(kernel, cells, (data,), target, per_block=[source.size])

    def can_sum_stars(self, cells: CellBlock, program: Program) -> bool:
        return True

    def sum_stars(
        self, cells: CellBlock, program: Program, points: Array, data: Any, target: Target
    ) -> None:
        _sum_rows(star_kernel(program), cells, (points, data), target, [3, program.n_sums])

    def multiply(self, pattern: Pattern, blocks: Array, x: Array, add: Array, y: Array) -> None:
        matrix = pattern.indptr, pattern.indices, blocks
        vectors = x, add is not None, y if add is None else add, y
        launch(product_kernel(blocks.shape[1]), pattern.n_nodes, *matrix, *vectors)


def _sum_rows(
    kernel: Callable[..., None],
    cells: CellBlock,
    data: tuple[Any, ...],
    target: Target,
    per_block: list[int],
) -> None:
    """Run a kernel whose buffers hold `per_block` numbers for each block of the longest row."""
    if target.status[BAD_ELEMENT]:
        return
    pattern = cells.pattern
    launch(
        kernel,
        pattern.n_nodes,
        cells.table(_row_tables),
        *data,
        target,
        grain=GRAIN // 4,
        scratch=lambda: tuple(np.zeros(pattern.longest_row * count) for count in per_block),
    )


def _row_tables(cells: CellBlock) -> RowTables:
    connectivity, pattern = cells.connectivity, cells.pattern
    slots = tables.slots_of(cells)
    return RowTables(
        connectivity.offsets, connectivity.corners, slots, pattern.indptr, pattern.indices
    )


CPU = CpuBackend()
