"""A rank's own mesh, whose messages name elements as the user knows them."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import MeshError
from ..mesh import Mesh
from ..mesh.overlaps import first_listings
from .exchange import Rows


class LocalMesh(Mesh):
    """`numbers` has each element's number in its piece, and `holders` the rank with that piece."""

    numbers: Rows
    holders: Rows | None = None

    def name_elements(self, numbers: ArrayLike) -> str:
        local = np.atleast_1d(numbers)
        if self.holders is None:
            return self._named(local)
        holders = self.holders[local]
        return " and ".join(
            f"{self._named(local[holders == rank])} of rank {rank}'s piece"
            for rank in np.unique(holders)
        )

    def refuse_overlap(self) -> None:
        """An element that two pieces list would be counted twice."""
        first = 0
        for cells in self.cells.values():
            listings, holders = first_listings(cells), np.asarray(self.holders)[first:]
            for repeat in np.flatnonzero(holders[listings] != holders[: len(cells)])[:1]:
                raise MeshError(
                    f"{self.name_elements(first + np.array([listings[repeat], repeat]))} have the "
                    "same nodes; an element belongs in one piece only"
                )
            first += len(cells)

    def _named(self, local: Rows) -> str:
        local = local[np.argsort(self.numbers[local])]
        return self._name_as(self.numbers[local], local)
