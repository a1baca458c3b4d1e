"""The CPU's summing kernels. A thread owns whole rows, and sums each in a buffer of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...compilation import kernel_factory, portable, unrolled
from ...forms.program import Program
from ...integration.compiled import Prepared, functions_of, star_stride
from ...integration.geometry import cross, minus, plus, scaled, vector_at
from ...integration.stars import edge_adder
from ..interface import NOT_FINITE, BlockSource, Target
from .instructions import ahead, prefetch

_PER_CACHE_LINE = 8


class RowTables(NamedTuple):
    offsets: Array
    corners: Array
    slots: Array
    indptr: Array
    indices: Array


@portable
def _write(target: Target, at: int, value: float) -> bool:
    """Return whether the sum is in range."""
    if target.accumulate:
        value += target.values[np.uint64(at)]
    target.values[np.uint64(at)] = value
    return abs(value) <= target.largest


@portable
def _write_row(row: Array, count: int, first: int, target: Target) -> None:
    """Move `count` values from the buffer to the matrix, and leave zeros behind."""
    fits = True
    for i in range(count):
        fits &= _write(target, first + i, row[i])
        row[i] = 0.0
    if not fits:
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
                array, first = first_read(data, ahead(corners, j, 12))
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
    add_edge, (*_, subtract, finish) = edge_adder(program), functions_of(program)
    stride, n_sums, size = star_stride(program), program.n_sums, program.size
    zeros = (0.0,) * n_sums

    @portable
    def add_to(sums: Array, slot: int, share: tuple[float, ...]) -> None:
        for m in range(n_sums):
            sums[slot * n_sums + m] += share[m]

    @portable
    def write_block(target: Target, block: int, sums: Any, prepared: Prepared) -> bool:
        entries, fits = finish(sums, prepared.uniform, prepared.records, 0, 0), True
        for m in range(size):
            fits &= _write(target, block * size + m, entries[m])
        return fits

    def sum_stars(
        start: int,
        stop: int,
        tables: RowTables,
        points: Array,
        prepared: Prepared,
        target: Target,
        spokes: Array,
        sums: Array,
    ) -> None:
        offsets, corners, slots, indptr, indices = tables
        for node in range(max(start, 0), stop):
            first, length = indptr[node], indptr[node + 1] - indptr[node]
            origin, diagonal = vector_at(points, 3 * node), 0
            for slot in range(length):
                prefetch(points, 3 * ahead(indices, first + slot, 32))
                prefetch(target.values, (first + slot) * size)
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
                facing_p, facing_q, facing_r = cross(v, w), cross(w, u), cross(u, v)
                normals = plus(plus(facing_p, facing_q), facing_r)  # all four add up to zero
                centre = scaled(-prepared.records[element * stride], normals)
                add_to(sums, p, add_edge(zeros, prepared, element, centre, facing_p))
                add_to(sums, q, add_edge(zeros, prepared, element, centre, facing_q))
                add_to(sums, r, add_edge(zeros, prepared, element, centre, facing_r))

            balance, fits = zeros, True  # the diagonal's sums
            for slot in range(length):
                own = sums[np.uint64(slot * n_sums) :]
                balance = subtract(balance, own)
                fits &= write_block(target, first + slot, own, prepared)
                for m in range(n_sums):
                    own[m] = 0.0
            fits &= write_block(target, first + diagonal, balance, prepared)
            if not fits:
                target.status[NOT_FINITE] = 1

    return sum_stars
