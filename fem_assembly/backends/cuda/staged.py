"""The tuned kernel for any element and any source of blocks: a thread for each pair.

The pairs (see `tables`) are sorted by the block of the matrix that they add to. A thread block owns
a *tile*: a run of the matrix's blocks, with about as many pairs as it has threads. All threads
have the same work whatever the rows' lengths, and a long row simply spans several tiles.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...arrays import Array, index_type
from ...compilation import kernel_factory, portable
from ...topology import CellBlock
from ..interface import BAD_ELEMENT, NOT_FINITE, BlockSource, Target
from .compiler import cuda
from .indexing import panel_width, unsigned
from .tables import pairs_before, slots_of

if TYPE_CHECKING:
    from .backend import CudaBackend

THREADS = 256
_PAIRS_PER_TILE = THREADS - 16  # leaves room for the rest of the last block's pairs
_MOST_BLOCKS_PER_TILE = 4096  # on a mixed mesh, many blocks have no pair of this cell type


class Tables(NamedTuple):
    n_tiles: int
    tiles: Array  # the first block and the first pair of each tile, then the ends
    first_pair: Array  # of each block
    pairs: Array  # corner * nodes per element + b


@kernel_factory
def staged_kernel(source: BlockSource, n_nodes: int) -> Callable[..., None]:
    block_of, entry, size = source
    width = panel_width(size)
    capacity = THREADS * width

    @portable
    def stage(staged: Array, thread: int, data: Any, pair: int, panel: int) -> None:
        block = block_of(data, pair // n_nodes, pair % n_nodes)
        for m in range(width):
            staged[thread * width + m] = entry(data, block, panel + m)

    @portable
    def sum_of(staged: Array, start: int, stop: int, m: int) -> float:
        total = 0.0
        at, end = unsigned(start * width + m), unsigned(stop * width)
        while at < end:
            total += staged[at]
            at = unsigned(at + width)
        return total

    def sum_staged(tables: Tables, data: Any, target: Target) -> None:
        """Each thread stages one pair's block; then each sums the staged terms of some entries.

        A tile whose last block has very many pairs takes more than one round.
        """
        staged = cuda.shared.array(capacity, np.float64)
        thread, tile = unsigned(cuda.threadIdx.x), unsigned(cuda.blockIdx.x)
        if tile >= tables.n_tiles:
            return
        first_block, first_pair = tables.tiles[2 * tile], np.int64(tables.tiles[2 * tile + 1])
        n_entries = unsigned((tables.tiles[2 * tile + 2] - first_block) * width)
        n_pairs = unsigned(tables.tiles[2 * tile + 3] - first_pair)
        if target.status[BAD_ELEMENT]:
            return

        for panel in range(0, size, width):
            done = unsigned(0)
            while done == 0 or done < n_pairs:
                if done + thread < n_pairs:
                    stage(staged, thread, data, tables.pairs[first_pair + done + thread], panel)
                cuda.syncthreads()
                adding, i = target.accumulate or done > 0, thread
                while i < n_entries:
                    block, m = first_block + i // width, i % width
                    start = max(tables.first_pair[block] - (first_pair + done), 0)
                    stop = min(tables.first_pair[block + 1] - (first_pair + done), THREADS)
                    if start < stop or not adding:
                        at, total = block * size + panel + m, sum_of(staged, start, stop, m)
                        if adding:
                            total += target.values[at]
                        target.values[at] = total
                        if not abs(total) <= target.largest:
                            target.status[NOT_FINITE] = 1
                    i = unsigned(i + THREADS)
                cuda.syncthreads()
                done = unsigned(done + THREADS)

    return sum_staged


def sum_blocks(
    backend: "CudaBackend", cells: CellBlock, source: BlockSource, data: Any, target: Target
) -> None:
    tables, kernel = cells.table(tables_of), staged_kernel(source, cells.element.n_nodes)
    backend.launch(kernel, tables.n_tiles, THREADS, tables, data, target)


def tables_of(cells: CellBlock) -> Tables:
    xp, pattern, connectivity = cells.backend.xp, cells.pattern, cells.connectivity
    slots = slots_of(cells)
    dtype = index_type(slots.size)
    pairs, first_pair = (
        xp.empty(slots.size, dtype),
        xp.full(pattern.n_blocks + 1, slots.size, dtype),
    )
    cells.backend.for_each_block(
        _pair_sorter(cells.element.n_nodes),
        pattern,
        *(connectivity.offsets, connectivity.corners, pattern.indptr, slots, first_pair, pairs),
    )
    starts_tile = xp.zeros(pattern.n_blocks + 1, bool)
    wanted = xp.arange(0, slots.size, _PAIRS_PER_TILE, dtype=dtype)
    starts_tile[xp.searchsorted(first_pair, wanted)] = True
    starts_tile[::_MOST_BLOCKS_PER_TILE] = starts_tile[-1] = True
    blocks = xp.flatnonzero(starts_tile)
    tiles = xp.stack([blocks, first_pair.take(blocks)], axis=1)
    tiles = tiles.astype(index_type(max(slots.size, pattern.n_blocks)))
    return Tables(len(tiles) - 1, tiles, first_pair, pairs)


@kernel_factory
def _pair_sorter(n_nodes: int) -> Callable[..., None]:
    @portable
    def list_pairs(
        row: int,
        block: int,
        offsets: Array,
        corners: Array,
        indptr: Array,
        slots: Array,
        first_pair: Array,
        pairs: Array,
    ) -> None:
        first, last, slot = offsets[row] * n_nodes, offsets[row + 1] * n_nodes, block - indptr[row]
        first_pair[block] = place = first + pairs_before(slots, first, last, slot)
        for j in range(offsets[row], offsets[row + 1]):
            for b in range(n_nodes):
                if slots[j * n_nodes + b] == slot:
                    pairs[place] = corners[j] * n_nodes + b
                    place += 1

    return list_pairs
