"""A solver's own element matrices or vectors."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..arrays import Array, real_array
from ..backends.interface import BlockSource
from ..errors import InputError
from ..mesh import Mesh
from ..topology import CellBlock, Topology
from .sources import given_blocks


def arrays_by_type(mesh: Mesh, given: Any, rank: int) -> tuple[list[Array], int]:
    """An array for each cell type, checked against the mesh, and the unknowns at each node."""
    noun = _noun(rank)
    if not isinstance(given, Mapping):
        given = {next(iter(mesh.cells)): given}
    if given.keys() != mesh.cells.keys():
        raise InputError(f"{noun} must be a dict with an array for each of {', '.join(mesh.cells)}")
    arrays = [real_array(given[name], f"a form or an array of {noun}") for name in mesh.cells]
    components = 0
    for array, (name, cells) in zip(arrays, mesh.cells.items(), strict=True):
        count, n_nodes = cells.shape
        components = components or (array.shape[-1] // n_nodes if array.ndim else 0)
        if components == 0 or array.shape != (count, *[n_nodes * components] * rank):
            raise InputError(
                f"the {name} {noun} must have shape ({count}{f', {n_nodes}k' * rank}), "
                f"for k unknowns at each node; the shape is {array.shape}"
            )
    return arrays, components


def _noun(rank: int) -> str:
    return "element matrices" if rank == 2 else "element vectors"


class Given:
    """The arrays on the device, as sources of blocks."""

    def __init__(self, mesh: Mesh, topology: Topology, given: Any, rank: int) -> None:
        self._mesh, self._blocks, self._rank = mesh, topology.blocks, rank
        self._backend = topology.pattern.backend
        arrays, self.components = arrays_by_type(mesh, given, rank)
        self._arrays = [
            self._backend.asarray(array, np.float32 if array.dtype == np.float32 else np.float64)
            for array in arrays
        ]

    def sources(self) -> Iterator[tuple[CellBlock, BlockSource, Array]]:
        for cells, array in zip(self._blocks, self._arrays, strict=True):
            yield cells, given_blocks(cells.element.n_nodes, self.components, self._rank), array

    def raise_if_not_finite(self) -> None:
        isfinite, to_host = self._backend.xp.isfinite, self._backend.to_host
        finite = [to_host(isfinite(a).reshape(len(a), -1).all(axis=1)) for a in self._arrays]
        if len(culprits := np.flatnonzero(~np.concatenate(finite))):
            elements = self._mesh.name_elements(culprits)
            raise InputError(f"the {_noun(self._rank)} are not finite in {elements}")
