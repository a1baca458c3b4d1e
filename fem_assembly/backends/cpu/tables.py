"""Building the connectivity, the pattern and the slots on CPU threads."""

from collections.abc import Callable

import numpy as np

from ...arrays import Array, index_type
from ...compilation import kernel_factory
from ...connectivity import Connectivity
from ...threads import thread_count
from ...topology import CellBlock
from .instructions import ahead, prefetch
from .launch import launch

_CORNERS_PER_SHARE = 1 << 16


def corners_by_node(nodes: Array, n_nodes: int) -> tuple[Array, Array]:
    """A counting sort. Each thread counts a share of the corners, then places the same share."""
    dtype = index_type(len(nodes))
    shares = max(1, min(thread_count(), len(nodes) // max(_CORNERS_PER_SHARE, n_nodes)))
    bounds = np.linspace(0, len(nodes), shares + 1).astype(dtype)
    counts = np.zeros((shares, n_nodes), dtype)
    launch(_count_corners, shares, bounds, nodes, n_nodes, counts, grain=1)
    offsets = np.zeros(n_nodes + 1, dtype)
    launch(_accumulate_shares, n_nodes, shares, n_nodes, counts, offsets, grain=1 << 15)
    np.cumsum(offsets, out=offsets)
    corners = np.empty(len(nodes), dtype)
    launch(_place_corners, shares, bounds, nodes, n_nodes, counts, offsets, corners, grain=1)
    return offsets, corners


def _count_corners(
    start: int, stop: int, bounds: Array, nodes: Array, n_nodes: int, counts: Array
) -> None:
    for share in range(start, stop):
        own = counts[share * n_nodes :]
        for corner in range(bounds[share], bounds[share + 1]):
            own[nodes[corner]] += 1


def _accumulate_shares(
    start: int, stop: int, shares: int, n_nodes: int, counts: Array, totals: Array
) -> None:
    """Replace each count with the sum of the earlier shares' counts."""
    for share in range(shares):
        own = counts[share * n_nodes :]
        for node in range(max(start, 0), stop):
            own[node], totals[node + 1] = totals[node + 1], totals[node + 1] + own[node]


def _place_corners(
    start: int,
    stop: int,
    bounds: Array,
    nodes: Array,
    n_nodes: int,
    placed: Array,
    offsets: Array,
    corners: Array,
) -> None:
    for share in range(start, stop):
        own = placed[share * n_nodes :]
        for corner in range(bounds[share], bounds[share + 1]):
            node = nodes[corner]
            corners[offsets[node] + own[node]] = corner
            own[node] += 1


def neighbours(cells: Array, connectivity: Connectivity) -> tuple[Array, Array]:
    """List each node's neighbours as they are met, then sort each list into its row."""
    offsets, corners = connectivity.offsets, connectivity.corners
    n_nodes, width = len(offsets) - 1, cells.shape[1]
    met = np.empty(len(corners) * width + n_nodes, np.int32)  # only the pages in use are touched
    met_at, lengths = np.empty(n_nodes, np.uint64), np.zeros(n_nodes + 1, np.int64)
    arguments = offsets, corners, cells, met, met_at, lengths
    launch(
        _neighbour_lister(width),
        n_nodes,
        *arguments,
        scratch=lambda: (np.full(n_nodes, -1, np.int32),),
    )
    np.cumsum(lengths, out=lengths)
    indptr = lengths.astype(index_type(lengths[-1]))
    indices = np.empty(indptr[-1], np.int32)
    launch(_sort_rows, n_nodes, met, met_at, indptr, indices)
    return indptr, indices


@kernel_factory
def _neighbour_lister(width: int) -> Callable[..., None]:
    def list_neighbours(
        start: int,
        stop: int,
        offsets: Array,
        corners: Array,
        cells: Array,
        met: Array,
        met_at: Array,
        lengths: Array,
        last_met_by: Array,
    ) -> None:
        end = offsets[start] * width + start  # past all that the earlier nodes could need
        for node in range(max(start, 0), stop):
            first = end
            met[np.uint64(end)] = last_met_by[node] = node
            end += 1
            for j in range(offsets[node], offsets[node + 1]):
                prefetch(cells, ahead(corners, j, 24))
                first_corner = corners[j] // width * width
                for b in range(width):
                    other = cells[first_corner + b]
                    met[np.uint64(end)] = other  # kept only if it is new, which takes no branch
                    end += last_met_by[other] != node
                    last_met_by[other] = node
            met_at[node], lengths[node + 1] = first, end - first

    return list_neighbours


def _sort_rows(
    start: int, stop: int, met: Array, met_at: Array, indptr: Array, indices: Array
) -> None:
    """A column's place is the number of smaller ones. On short rows that beats any sort."""
    for node in range(max(start, 0), stop):
        first, length = met_at[node], indptr[node + 1] - indptr[node]
        for i in range(length):
            column, smaller = met[first + i], 0
            for other in range(length):
                smaller += met[first + other] < column
            indices[indptr[node] + smaller] = column


def slots_of(cells: CellBlock) -> Array:
    """See `CellBlock.empty_slots`."""
    slots, pattern, connectivity = cells.empty_slots(), cells.pattern, cells.connectivity
    launch(
        _slot_finder(cells.element.n_nodes),
        pattern.n_nodes,
        *(connectivity.offsets, connectivity.corners, cells.cells),
        *(pattern.indptr, pattern.indices, slots),
        scratch=lambda: (np.empty(pattern.n_nodes, slots.dtype),),
    )
    return slots


@kernel_factory
def _slot_finder(width: int) -> Callable[..., None]:
    def find_slots(
        start: int,
        stop: int,
        offsets: Array,
        corners: Array,
        cells: Array,
        indptr: Array,
        indices: Array,
        slots: Array,
        slot_of_column: Array,
    ) -> None:
        for node in range(max(start, 0), stop):
            for block in range(indptr[node], indptr[node + 1]):
                slot_of_column[indices[block]] = block - indptr[node]
            for j in range(offsets[node], offsets[node + 1]):
                prefetch(cells, ahead(corners, j, 24))
                first_corner = corners[j] // width * width
                for b in range(width):
                    slots[j * width + b] = slot_of_column[cells[first_corner + b]]

    return find_slots
