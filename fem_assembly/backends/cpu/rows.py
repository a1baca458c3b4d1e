"""The CPU's summing kernels. A thread owns whole rows, and sums each in a buffer of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ...arrays import Array
from ...compilation import kernel_factory, portable, unrolled
from ...forms.program import Program
from ...integration.compiled import Prepared, functions_of, star_stride
from ...integration.geometry import minus, vector_at
from ...integration.stars import centre_gradient, edge_adder
from ..interface import NOT_FINITE, BlockSource, Target
from .prefetch import ahead, prefetch

_PER_CACHE_LINE = 8


class RowTables(NamedTuple):
    offsets: Array
    corners: Array
    slots: Array
    indptr: Array
    indices: Array


@portable
def _write_row(row: Array, count: int, first: int, target: Target) -> None:
    """Move `count` values from the buffer to the matrix, and leave zeros behind."""
    values, finite = target.values[first:], True
    for i in range(count):
        value = values[i] + row[i] if target.accumulate else row[i]
        finite &= abs(value) <= target.largest
        values[i], row[i] = value, 0.0
    if not finite:
        target.status[NOT_FINITE] = 1


@kernel_factory
def row_kernel(source: BlockSource, n_nodes: int) -> Callable[..., None]:
    """Any element, any source of blocks."""
    blocks_of, entry, size, span, first_read, n_read = source
    n_lines = min(n_read // _PER_CACHE_LINE + 1, 16)

    @portable
    def add_block(i: int, row: Array, data: Any, blocks: Any, slots: Array, pair: int) -> None:
        at = slots[pair + i] * size
        for m in range(size):
            row[at + m] += entry(data, blocks, i, m)

    add_span = unrolled(add_block, span)

    def sum_rows(
        start: int, stop: int, tables: RowTables, data: Any, target: Target, row: Array
    ) -> None:
        offsets, corners, slots, indptr, _ = tables
        for node in range(max(start, 0), stop):
            for j in range(offsets[node], offsets[node + 1]):
                array, first = first_read(data, ahead(corners, j, 6))
                for line in range(n_lines):
                    prefetch(array, first + _PER_CACHE_LINE * line)
                corner = corners[j]
                for run in range(n_nodes // span):
                    blocks = blocks_of(data, corner, run * span)
                    add_span(row, data, blocks, slots, j * n_nodes + run * span)
            _write_row(row, (indptr[node + 1] - indptr[node]) * size, indptr[node] * size, target)

    return sum_rows


@kernel_factory
def star_kernel(program: Program) -> Callable[..., None]:
    """4-node tetrahedra and gradients alone. See `integration.stars`."""
    add_edge, finish = edge_adder(program), functions_of(program).finish
    stride, n_sums, size = star_stride(program), program.n_sums, program.size
    zeros = (0.0,) * n_sums

    @portable
    def add_to(sums: Array, slot: int, share: tuple[float, ...]) -> None:
        for m in range(n_sums):
            sums[slot * n_sums + m] += share[m]

    @portable
    def write_block(row: Array, slot: int, sums: Array, which: int, prepared: Prepared) -> None:
        block = finish(sums[which * n_sums :], prepared.uniform, prepared.records, 0, 0)
        for m in range(size):
            row[slot * size + m] = block[m]

    def sum_stars(
        start: int,
        stop: int,
        tables: RowTables,
        points: Array,
        prepared: Prepared,
        target: Target,
        spokes: Array,
        sums: Array,
        row: Array,
    ) -> None:
        offsets, corners, slots, indptr, indices = tables
        for node in range(max(start, 0), stop):
            first, length = indptr[node], indptr[node + 1] - indptr[node]
            origin, diagonal = vector_at(points, 3 * node), 0
            for slot in range(length):
                prefetch(points, 3 * ahead(indices, first + slot, 32))
                column = indices[first + slot]
                spoke = minus(vector_at(points, 3 * column), origin)
                spokes[3 * slot], spokes[3 * slot + 1], spokes[3 * slot + 2] = spoke
                diagonal += column < node

            for j in range(offsets[node], offsets[node + 1]):
                prefetch(prepared.records, (ahead(corners, j, 32) >> 2) * stride)
                element, a = corners[j] >> 2, corners[j] & 3
                p, q, r = slots[4 * j + (a ^ 1)], slots[4 * j + (a ^ 2)], slots[4 * j + (a ^ 3)]
                u, v, w = (
                    vector_at(spokes, 3 * p),
                    vector_at(spokes, 3 * q),
                    vector_at(spokes, 3 * r),
                )
                centre = centre_gradient(prepared.records[element * stride], u, v, w)
                add_to(sums, p, add_edge(zeros, prepared, element, centre, v, w))
                add_to(sums, q, add_edge(zeros, prepared, element, centre, w, u))
                add_to(sums, r, add_edge(zeros, prepared, element, centre, u, v))

            for slot in range(length):
                write_block(row, slot, sums, slot, prepared)
                for m in range(n_sums):  # the diagonal's sums gather just past the row
                    sums[length * n_sums + m] -= sums[slot * n_sums + m]
            write_block(row, diagonal, sums, length, prepared)
            for i in range((length + 1) * n_sums):
                sums[i] = 0.0
            _write_row(row, length * size, first * size, target)

    return sum_stars
