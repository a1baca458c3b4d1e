"""The tables of the star kernel.

A *tile* is a run of whole rows that fits one thread block. A block's *ring* lists the elements
round its edge. Places count from the start of the tile, so three fit in one 32-bit word.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, index_type
from ...compilation import portable
from ...topology import CellBlock
from ..search import position_in
from .indexing import unsigned
from .tables import pairs_before, slots_of

THREADS = 128  # the most blocks in a tile
CORNERS = 2 * THREADS  # the most corners; a node has fewer than twice as many as it has neighbours
_ROWS_PER_PACKER = 256


class Tables(NamedTuple):
    n_tiles: int
    tiles: Array  # the first row, block and corner of each tile, then the ends
    rows: Array  # words of (diagonal block, length, first block)
    blocks: Array  # words of (its row's diagonal block, ring length, first ring entry)
    rings: Array  # words of (the blocks of the element's two other nodes, corner)
    indices: Array
    corners: Array


@portable
def packed(first: int, second: int, third: int) -> int:
    return first | second << 10 | third << 20


@portable
def unpacked(word: int) -> tuple[int, int, int]:
    return unsigned(word) & 1023, unsigned(word) >> 10 & 1023, unsigned(word) >> 20


def tables_of(cells: CellBlock) -> Tables | None:
    """None if some row is too long for a tile."""
    backend, pattern = cells.backend, cells.pattern
    xp, offsets, corners = backend.xp, cells.connectivity.offsets, cells.connectivity.corners
    if pattern.longest_row > THREADS or int(xp.diff(offsets).max()) > CORNERS:
        return None
    tile_start = xp.full(pattern.n_nodes + 1, pattern.n_nodes, np.int32)
    n_packers = -(-pattern.n_nodes // _ROWS_PER_PACKER)
    backend.for_each(_pack_rows, n_packers, pattern.n_nodes, pattern.indptr, offsets, tile_start)
    first_rows = xp.flatnonzero(tile_start == xp.arange(len(tile_start), dtype=np.int32))
    tiles = xp.stack(
        [first_rows, pattern.indptr.take(first_rows), offsets.take(first_rows)], axis=1
    )
    tables = Tables(
        n_tiles=len(tiles) - 1,
        tiles=tiles.astype(index_type(max(pattern.n_blocks, len(corners)))),
        rows=xp.empty(pattern.n_nodes, np.int32),
        blocks=xp.empty(pattern.n_blocks, np.int32),
        rings=xp.empty(3 * len(corners), np.int32),
        indices=pattern.indices,
        corners=corners,
    )
    slots = slots_of(cells)
    backend.for_each_block(_list_ring, pattern, pattern.indptr, offsets, slots, tile_start, tables)
    return tables


@portable
def _pack_rows(packer: int, n_nodes: int, indptr: Array, offsets: Array, tile_start: Array) -> None:
    """Fill tiles greedily. That is sequential, so each thread packs a stretch of rows."""
    start = packer * _ROWS_PER_PACKER
    for row in range(start, min(start + _ROWS_PER_PACKER, n_nodes)):
        if indptr[row + 1] - indptr[start] > THREADS or offsets[row + 1] - offsets[start] > CORNERS:
            start = row
        tile_start[row] = start


@portable
def _list_ring(
    row: int,
    block: int,
    indptr: Array,
    offsets: Array,
    slots: Array,
    tile_start: Array,
    tables: Tables,
) -> None:
    first_block, first_corner = (
        np.int64(indptr[tile_start[row]]),
        np.int64(offsets[tile_start[row]]),
    )
    row_start, slot = indptr[row] - first_block, block - indptr[row]
    diagonal = position_in(tables.indices, indptr[row], indptr[row + 1], row) - first_block
    first, last = np.int64(offsets[row]), np.int64(offsets[row + 1])
    if block - first_block == diagonal:
        tables.rows[row] = packed(diagonal, indptr[row + 1] - first_block - row_start, row_start)
        tables.blocks[block] = packed(diagonal, 0, 0)
        return
    # Each corner has one pair on the diagonal, which has no ring.
    start = 3 * first + pairs_before(slots, 4 * first, 4 * last, slot)
    if block - first_block > diagonal:
        start -= last - first
    end = start
    for j in range(first, last):
        a = tables.corners[j] & 3
        p, q, r = slots[4 * j + (a ^ 1)], slots[4 * j + (a ^ 2)], slots[4 * j + (a ^ 3)]
        if slot in (p, q, r):
            second, third = (q if slot == p else p), (q if slot == r else r)
            tables.rings[end] = packed(row_start + second, row_start + third, j - first_corner)
            end += 1
    tables.blocks[block] = packed(diagonal, end - start, start - 3 * first_corner)
