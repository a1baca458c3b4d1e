"""Turning a dict by region into one value an element."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Array
from .backends import Backend
from .errors import InputError
from .mesh import Mesh


class _Partition(NamedTuple):
    """The elements, grouped into parts by which of some regions they are in."""

    regions: list[NDArray[np.int32]]
    part_of_element: Array
    members: list[list[int]]  # for each part, the places in `regions` of those that contain it


class RegionExpander:
    """Expands values by region on the device, and remembers how for the same regions."""

    def __init__(self, backend: Backend, mesh: Mesh) -> None:
        self._backend, self._mesh = backend, mesh
        self._partitions: dict[tuple[Any, ...], _Partition] = {}

    def expand(self, name: str, keys: Sequence[Any], values: NDArray[np.float64]) -> Array:
        """`values[k]` for the elements of region `keys[k]`. Each needs exactly one value."""
        partition = self._partition(tuple(keys))
        for part, members in enumerate(partition.members):
            if not members:
                raise InputError(
                    f"{name} has no value for {self._elements_of(partition, part)}; "
                    f"the mesh's regions are {', '.join(map(repr, self._mesh.regions))}"
                )
            for other in members[1:]:
                if not np.array_equal(values[members[0]], values[other]):
                    raise InputError(
                        f"{name} has different values for regions {keys[members[0]]!r} and "
                        f"{keys[other]!r}, which share {self._elements_of(partition, part)}"
                    )
        by_part = self._backend.asarray(values[[m[0] for m in partition.members]], np.float64)
        return by_part.take(partition.part_of_element, axis=0)

    def _partition(self, keys: tuple[Any, ...]) -> _Partition:
        regions = [self._mesh.regions[key] for key in keys]
        known = self._partitions.get(keys)
        # A region is read-only, so the same array means the same elements.
        if known is None or any(a is not b for a, b in zip(regions, known.regions, strict=True)):
            parts, members = _split(regions, self._mesh.n_elements)
            known = _Partition(regions, self._backend.asarray(parts, np.intp), members)
            self._partitions[keys] = known
        return known

    def _elements_of(self, partition: _Partition, part: int) -> str:
        parts = self._backend.to_host(partition.part_of_element)
        return self._mesh.name_elements(np.flatnonzero(parts == part))


def _split(
    regions: list[NDArray[np.int32]], n_elements: int
) -> tuple[NDArray[np.intp], list[list[int]]]:
    parts = np.zeros(n_elements, np.intp)
    members: list[list[int]] = [[]]
    for index, elements in enumerate(regions):
        before = parts[elements]
        met = np.bincount(before) > 0
        parts[elements] = (len(members) - 1 + np.cumsum(met))[before]
        members += [[*members[part], index] for part in np.flatnonzero(met)]
    used = np.bincount(parts) > 0
    return (np.cumsum(used) - 1)[parts], [members[part] for part in np.flatnonzero(used)]
