"""Summing element vectors: each node gathers its own entries."""

from collections.abc import Callable
from typing import Any

from ..arrays import Array
from ..backends.interface import BAD_ELEMENT, NOT_FINITE, BlockSource, Target
from ..compilation import kernel_factory, portable
from ..topology import CellBlock


def sum_at_nodes(cells: CellBlock, source: BlockSource, data: Any, target: Target) -> None:
    """Add the source's vectors to those in the target."""
    tables = cells.connectivity.offsets, cells.connectivity.corners
    cells.backend.for_each(_node_sum(source), cells.pattern.n_nodes, *tables, data, target)


@kernel_factory
def _node_sum(source: BlockSource) -> Callable[..., None]:
    block_of, entry, size, *_ = source

    @portable
    def sum_at_node(node: int, offsets: Array, corners: Array, data: Any, target: Target) -> None:
        if target.status[BAD_ELEMENT]:
            return
        values = target.values
        for j in range(offsets[node], offsets[node + 1]):
            block = block_of(data, corners[j], 0)
            for m in range(size):
                values[node * size + m] += entry(data, block, 0, m)
        for m in range(size):
            if not abs(values[node * size + m]) <= target.largest:
                target.status[NOT_FINITE] = 1

    return sum_at_node
