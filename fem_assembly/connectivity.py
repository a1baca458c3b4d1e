"""Which elements meet at each node: `Nconc`, `Elem_Conc` and `No_Corresp`."""

import operator
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Array
from .backends import Backend, select_backend
from .errors import MeshError
from .mesh.checks import checked_cells


class Connectivity:
    """The elements round each node, stored compressed on a back end's device.

    A *corner* is one node of one element, numbered by its place in the flattened cells. Node `i`
    is at the corners `corners[offsets[i]:offsets[i + 1]]`, which ascend. The padded arrays are
    NumPy arrays, made on request.
    """

    def __init__(self, backend: Backend, cell_blocks: Sequence[Array], n_nodes: int) -> None:
        self._backend = backend
        self._shapes = [cells.shape for cells in cell_blocks]
        flat = [cells.reshape(-1) for cells in cell_blocks]
        nodes = flat[0] if len(flat) == 1 else backend.xp.concatenate(flat)
        # A mesh's arrays can be edited after its own check, and kernels test no bounds.
        if int(nodes.view(np.uint32).max()) >= n_nodes:
            raise MeshError(f"the cells use nodes outside 0 to {n_nodes - 1}")
        self.offsets, self.corners = backend.corners_by_node(nodes, n_nodes)

    @cached_property
    def Nconc(self) -> NDArray[np.int32]:
        """`Nconc[i]`: how many elements contain node `i`."""
        return self._backend.to_host(self.padded[0])

    @cached_property
    def Elem_Conc(self) -> NDArray[np.int32]:
        """`Elem_Conc[i, j]`: the `j`-th element that contains node `i`; -1 past `Nconc[i]`."""
        return self._backend.to_host(self.padded[1])

    @cached_property
    def No_Corresp(self) -> NDArray[np.int32]:
        """`No_Corresp[i, j]`: the local number of node `i` in that element; -1 past `Nconc[i]`."""
        return self._backend.to_host(self.padded[2])

    @cached_property
    def padded(self) -> tuple[Array, Array, Array]:
        """`Nconc`, `Elem_Conc` and `No_Corresp` on the device."""
        xp = self._backend.xp
        with self._backend.active():
            counts = xp.diff(self.offsets).astype(np.int32)
            filled = xp.arange(int(counts.max())) < counts[:, None]
            elements, local_nodes = xp.full((2, *filled.shape), -1, np.int32)
            elements[filled], local_nodes[filled] = self._elements_and_local_nodes()
        return counts, elements, local_nodes

    def _elements_and_local_nodes(self) -> tuple[Array, Array]:
        xp = self._backend.xp
        lengths, widths = np.array(self._shapes).T
        first_corner = xp.asarray(np.cumsum(lengths * widths) - lengths * widths)
        first_element = xp.asarray(np.cumsum(lengths) - lengths)
        block = xp.searchsorted(first_corner, self.corners, side="right") - 1
        element, local = xp.divmod(self.corners - first_corner[block], xp.asarray(widths)[block])
        return first_element[block] + element, local


def build_connectivity(
    cells: ArrayLike | Mapping[str, ArrayLike], n_nodes: int | None = None, *, device: str = "cpu"
) -> Connectivity:
    """The elements round each node. `n_nodes` defaults to one more than the highest node."""
    if n_nodes is None:
        blocks = checked_cells(cells).values()
        n_nodes = max(int(block.max()) for block in blocks) + 1
    else:
        blocks = checked_cells(cells, operator.index(n_nodes)).values()
    backend = select_backend(device)
    with backend.active():
        return Connectivity(backend, [backend.asarray(b, np.int32) for b in blocks], n_nodes)
