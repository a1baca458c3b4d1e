"""The tables of the star kernel.

A block's *ring* lists the elements round its edge. Rows, blocks, corners and ring entries count
from the start of their tile, so three such numbers fit in one 32-bit word.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...compilation import portable
from ...topology import CellBlock
from ..search import position_in
from .indexing import u32
from .tables import slots_of
from .tiles import tiling_of

THREADS = 128  # the most blocks in a tile
CORNERS = 2 * THREADS  # the most corners; a node has fewer than twice as many as it has neighbours


class Tables(NamedTuple):
    tiles: Array  # `Tiling.bounds`
    rows: Array  # words of (diagonal block, length, first block)
    blocks: Array  # words of (row, ring length, first ring entry)
    rings: Array  # words of (the blocks of the element's two other nodes, corner)
    indices: Array
    corners: Array


@portable
def packed(first: int, second: int, third: int) -> int:
    return u32(first) | u32(second) << 10 | u32(third) << 20


@portable
def unpacked(word: int) -> tuple[int, int, int]:
    return u32(word & 1023), u32(word >> 10 & 1023), u32(word >> 20)


def tables_of(cells: CellBlock) -> Tables | None:
    """None if some row is too long for a tile."""
    backend, pattern = cells.backend, cells.pattern
    xp, offsets, corners = backend.xp, cells.connectivity.offsets, cells.connectivity.corners
    if pattern.longest_row > THREADS or int(xp.diff(offsets).max()) > CORNERS:
        return None
    tiling = tiling_of(cells, THREADS, CORNERS)
    tables = Tables(
        tiles=tiling.bounds,
        rows=xp.empty(pattern.n_nodes, np.int32),
        blocks=xp.empty(pattern.n_blocks, np.int32),
        rings=xp.empty(3 * len(corners), np.int32),
        indices=pattern.indices,
        corners=corners,
    )
    far_ends = xp.empty(len(corners), np.int32)
    backend.for_each(_pack_far_ends, len(corners), corners, slots_of(cells), far_ends)
    rows = pattern.indptr, offsets, tiling.first_row
    backend.for_each_block(_list_ring, pattern, *rows, far_ends, tables)
    return tables


@portable
def _pack_far_ends(j: int, corners: Array, slots: Array, far_ends: Array) -> None:
    """The slots of the three other nodes of a corner's element."""
    own = 4 * j + (corners[j] & 3)
    far_ends[j] = packed(slots[own ^ 1], slots[own ^ 2], slots[own ^ 3])


@portable
def _list_ring(
    row: int,
    block: int,
    indptr: Array,
    offsets: Array,
    first_row: Array,
    far_ends: Array,
    tables: Tables,
) -> None:
    row_start, slot = u32(indptr[row] - indptr[first_row[row]]), u32(block - indptr[row])
    own = position_in(tables.indices, indptr[row], indptr[row + 1], row) - indptr[row]
    diagonal, first_corner = row_start + own, offsets[first_row[row]]
    if slot == own:
        tables.rows[row] = packed(diagonal, indptr[row + 1] - indptr[row], row_start)

    start = u32(3 * (offsets[row] - first_corner))
    for j in range(offsets[row], offsets[row + 1]):
        p, q, r = unpacked(far_ends[j])
        start = u32(start + (p < slot) + (q < slot) + (r < slot))
    end = start
    for j in range(offsets[row], offsets[row + 1]):
        p, q, r = unpacked(far_ends[j])
        if (p == slot) | (q == slot) | (r == slot):
            second, third = (q if p == slot else p), (q if r == slot else r)
            word = packed(row_start + second, row_start + third, j - first_corner)
            tables.rings[3 * first_corner + end] = word
            end = u32(end + 1)
    tables.blocks[block] = packed(row - first_row[row], end - start, start)
    _chain(tables.rings, 3 * first_corner + start, 3 * first_corner + end)


@portable
def _chain(rings: Array, start: int, stop: int) -> None:
    """Order a ring so that each entry begins with the node that the last one ended with, if any.

    The kernel then has that node's coordinates at hand.
    """
    for at in range(start + 1, stop):
        last = unpacked(rings[at - 1])[1]
        for other in range(at, stop):
            second, third, corner = unpacked(rings[other])
            if last in (second, third):
                rings[other] = rings[at]
                rings[at] = packed(last, second + third - last, corner)
                break
