"""Building the connectivity, the pattern and the slots on the GPU.

A *pair* is a corner together with one node of the same element: it stands for one block of an
element matrix. Pairs are listed in the order of `connectivity.corners`, so a row's are contiguous.
A thread finds its place by scanning its own row, which takes no sort and no atomic.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array, index_type
from ...compilation import kernel_factory, portable
from ...connectivity import Connectivity
from ...pattern import Pattern
from ...topology import CellBlock
from ..search import position_in

if TYPE_CHECKING:
    from .backend import CudaBackend


def corners_by_node(backend: "CudaBackend", nodes: Array, n_nodes: int) -> tuple[Array, Array]:
    xp, dtype = backend.xp, index_type(len(nodes))
    corners = backend.stable_order(nodes).astype(dtype)
    offsets = xp.searchsorted(nodes.take(corners), xp.arange(n_nodes + 1, dtype=np.int32))
    return offsets.astype(dtype), corners


def neighbours(
    backend: "CudaBackend", cells: Array, connectivity: Connectivity
) -> tuple[Array, Array]:
    """Keep the first pair with each column, then sort each row."""
    xp, offsets, corners = backend.xp, connectivity.offsets, connectivity.corners
    n_nodes, width = len(offsets) - 1, cells.shape[1]
    columns = cells.take(corners // width, axis=0)
    kept = xp.zeros(columns.size + 1, index_type(columns.size + n_nodes))
    backend.for_each(_first_marker(width), columns.size, offsets, corners, cells, columns, kept)
    xp.cumsum(kept, dtype=kept.dtype, out=kept)

    nodes = xp.arange(n_nodes + 1, dtype=np.int32)
    indptr = kept.take(offsets.astype(np.int64) * width) + nodes
    n_blocks = int(indptr[-1])
    indptr = indptr.astype(index_type(n_blocks))
    unsorted, indices = xp.empty(n_blocks, np.int32), xp.empty(n_blocks, np.int32)
    unsorted[indptr[:-1]] = nodes[:-1]
    backend.for_each(_first_packer(width), columns.size, corners, cells, columns, kept, unsorted)
    backend.for_each_block(_sort_row, Pattern(backend, indptr, unsorted), indptr, unsorted, indices)
    return indptr, indices


@kernel_factory
def _first_marker(width: int) -> Callable[..., None]:
    @portable
    def mark_first(
        pair: int, offsets: Array, corners: Array, cells: Array, columns: Array, kept: Array
    ) -> None:
        node, column = cells[corners[pair // width]], columns[pair]
        if column != node:
            earlier = offsets[node] * width
            while columns[earlier] != column:
                earlier += 1
            kept[pair + 1] = earlier == pair

    return mark_first


@kernel_factory
def _first_packer(width: int) -> Callable[..., None]:
    @portable
    def pack_first(
        pair: int, corners: Array, cells: Array, columns: Array, kept: Array, unsorted: Array
    ) -> None:
        if kept[pair + 1] != kept[pair]:  # each row so far also has its diagonal
            unsorted[kept[pair + 1] + cells[corners[pair // width]]] = columns[pair]

    return pack_first


@portable
def _sort_row(row: int, block: int, indptr: Array, unsorted: Array, indices: Array) -> None:
    column, smaller = unsorted[block], 0
    for other in range(indptr[row], indptr[row + 1]):
        smaller += unsorted[other] < column
    indices[indptr[row] + smaller] = column


def slots_of(cells: CellBlock) -> Array:
    """See `CellBlock.empty_slots`."""
    slots, pattern = cells.empty_slots(), cells.pattern
    tables = cells.connectivity.corners, cells.cells, pattern.indptr, pattern.indices
    cells.backend.for_each(_slot_finder(cells.element.n_nodes), slots.size, *tables, slots)
    return slots


@kernel_factory
def _slot_finder(width: int) -> Callable[..., None]:
    @portable
    def find_slot(
        pair: int, corners: Array, cells: Array, indptr: Array, indices: Array, slots: Array
    ) -> None:
        corner = corners[pair // width]
        node, column = cells[corner], cells[corner // width * width + pair % width]
        slots[pair] = position_in(indices, indptr[node], indptr[node + 1], column) - indptr[node]

    return find_slot
