"""The tuned kernel for 4-node tetrahedra: a thread for each block. See `integration.stars`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array
from ...compilation import kernel_factory, portable
from ...forms.program import Program
from ...integration.compiled import Prepared, functions_of, star_stride
from ...integration.geometry import minus, vector_at
from ...integration.stars import centre_gradient, edge_adder
from ...topology import CellBlock
from ..interface import BAD_ELEMENT, NOT_FINITE, Target
from .compiler import cuda
from .indexing import u32
from .star_tables import CORNERS, THREADS, Tables, tables_of, unpacked

if TYPE_CHECKING:
    from .backend import CudaBackend

LARGEST_BLOCK = 16  # entries; more would not fit in shared memory


@kernel_factory
def star_kernel(program: Program) -> Callable[..., None]:
    add_edge, finish = edge_adder(program), functions_of(program).finish
    stride, size = star_stride(program), program.size
    zeros, reads_records = (0.0,) * program.n_sums, program.n_stored > 0
    n_coordinates, n_ring_entries, n_entries = 3 * THREADS, 3 * CORNERS, size * THREADS

    @portable
    def sum_ring(
        word: int,
        thread: int,
        coordinates: Array,
        rings: Array,
        weights: Array,
        elements: Array,
        prepared: Prepared,
    ) -> tuple[float, ...]:
        """The block of one edge, from the elements round it."""
        centre, length, start = unpacked(word)
        origin = vector_at(coordinates, 3 * centre)
        edge = minus(vector_at(coordinates, 3 * thread), origin)
        sums, at, stop = zeros, start, u32(start + length)
        third, third_slot = edge, thread
        while at < stop:
            second, last_slot = third, third_slot
            second_slot, third_slot, corner = unpacked(rings[at])
            if second_slot != last_slot:
                second = minus(vector_at(coordinates, 3 * second_slot), origin)
            third = minus(vector_at(coordinates, 3 * third_slot), origin)
            gradient = centre_gradient(weights[corner], edge, second, third)
            element = u32(elements[corner]) if reads_records else u32(0)
            sums = add_edge(sums, prepared, element, gradient, second, third)
            at = u32(at + 1)
        return finish(sums, prepared.uniform, prepared.records, 0, 0)

    @portable
    def balance_row(blocks: Array, start: int, stop: int, diagonal: int, m: int) -> float:
        """Set entry `m` of the diagonal block, zero so far, so that the row sums to zero."""
        total, at, end = 0.0, u32(start * size + m), u32(stop * size)
        while at < end:
            total -= blocks[at]
            at = u32(at + size)
        blocks[u32(diagonal * size + m)] = total
        return total

    def sum_stars(tables: Tables, points: Array, prepared: Prepared, target: Target) -> None:
        """A thread block owns a tile of whole rows, and each thread one block of those rows."""
        coordinates = cuda.shared.array(n_coordinates, np.float64)
        weights = cuda.shared.array(CORNERS, np.float64)
        elements = cuda.shared.array(CORNERS, np.uint32)
        rings = cuda.shared.array(n_ring_entries, np.uint32)
        rows = cuda.shared.array(THREADS, np.uint32)
        blocks = cuda.shared.array(n_entries, np.float64)
        thread, tile = u32(cuda.threadIdx.x), u32(cuda.blockIdx.x)
        first_row, first_block, first_corner = vector_at(tables.tiles, 3 * tile)
        n_rows = u32(tables.tiles[3 * tile + 3] - first_row)
        n_blocks = u32(tables.tiles[3 * tile + 4] - first_block)
        n_corners = u32(tables.tiles[3 * tile + 5] - first_corner)

        # Stage all that the tile reads. Every load is queued before the first is waited for.
        refused = target.status[BAD_ELEMENT]
        own = first_block + min(thread, u32(n_blocks - 1))
        word, column = tables.blocks[own], tables.indices[own]
        row_word = tables.rows[first_row + min(thread, u32(n_rows - 1))]
        low = high = u32(0)
        if thread < n_corners:
            low = u32(tables.corners[first_corner + thread] >> 2)
        if u32(thread + THREADS) < n_corners:
            high = u32(tables.corners[first_corner + thread + THREADS] >> 2)
        for turn in range(n_ring_entries // THREADS):
            i = u32(turn * THREADS + thread)
            if i < u32(3 * n_corners):
                rings[i] = tables.rings[3 * first_corner + i]
        x, y, z = vector_at(points, 3 * column)
        low_weight, high_weight = prepared.records[low * stride], prepared.records[high * stride]
        coordinates[3 * thread], coordinates[3 * thread + 1], coordinates[3 * thread + 2] = x, y, z
        weights[thread], weights[thread + THREADS] = low_weight, high_weight
        if reads_records:
            elements[thread], elements[thread + THREADS] = low, high
        rows[thread] = row_word
        if refused:
            return
        cuda.syncthreads()

        if thread < n_blocks:
            block = sum_ring(word, thread, coordinates, rings, weights, elements, prepared)
            for m in range(size):
                blocks[thread * size + m] = block[m]
        cuda.syncthreads()

        i = thread
        while i < u32(n_rows * size):
            diagonal, length, start = unpacked(rows[i // size])
            if (
                not abs(balance_row(blocks, start, start + length, diagonal, i % size))
                <= target.largest
            ):
                target.status[NOT_FINITE] = 1
            i = u32(i + THREADS)
        cuda.syncthreads()

        for turn in range(size):
            i = u32(turn * THREADS + thread)
            if i < u32(n_blocks * size):
                at = first_block * size + i
                target.values[at] = (
                    blocks[i] + target.values[at] if target.accumulate else blocks[i]
                )

    return sum_stars


def sum_stars(
    backend: "CudaBackend",
    cells: CellBlock,
    program: Program,
    points: Array,
    prepared: Prepared,
    target: Target,
) -> None:
    tables = cells.table(tables_of)
    assert tables is not None
    backend.launch(
        star_kernel(program), len(tables.tiles) - 1, THREADS, tables, points, prepared, target
    )
