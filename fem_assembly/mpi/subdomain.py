"""The elements that touch a rank's nodes, as a mesh of their own."""

from collections.abc import Mapping

import numpy as np

from .agreement import Comm, collectively
from .exchange import Copies, Route, Rows
from .local_mesh import LocalMesh
from .ownership import Ownership
from .piece import Piece


class Subdomain:
    """`mesh` has the owned nodes first, whose rows it makes whole, and then the *ghosts*.

    `rows` has the global block row of each of its nodes, and `nodes` ties them to their owners.
    """

    def __init__(self, comm: Comm, piece: Piece) -> None:
        self.comm, self.piece = comm, piece
        self.owned = owned = Ownership(comm, piece)
        arrivals = {name: self._elements_at_owned_nodes(piece.cells[name]) for name in piece.types}
        used = [rows[~self._is_owned(rows)] for rows, _, _ in arrivals.values()]
        self.rows = np.concatenate([owned.rows, np.unique(np.concatenate(used))])
        self.nodes = owned.copies_of(self.rows)

        cells, self._elements = {}, {}
        for name, (rows, holders, numbers) in arrivals.items():
            nodes = self.nodes_of_rows(rows)
            order = np.argsort(nodes.min(axis=1), kind="stable")  # kernels then read them in turn
            cells[name] = nodes[order]
            self._elements[name] = Copies(comm, holders[order], numbers[order])
        self.mesh = LocalMesh(self.nodes.fetch(owned.points), cells)
        self._name_as_in_pieces()
        for key, elements in piece.regions.items():
            inside = np.zeros(piece.n_elements, bool)
            inside[elements] = True
            self.mesh.regions[key] = np.flatnonzero(self.by_element(inside))
        with collectively(comm):
            if piece.is_one_of_many:
                self.mesh.refuse_overlap()

    def nodes_of_rows(self, rows: Rows) -> Rows:
        """The numbers in `mesh` of the nodes with these global rows, or -1 for those it lacks."""
        nodes, is_ghost = rows - self.owned.starts[self.comm.rank], ~self._is_owned(rows)
        ghosts = self.owned.count + np.searchsorted(self.rows[self.owned.count :], rows[is_ghost])
        nodes[is_ghost] = np.where(
            self.rows.take(ghosts, mode="clip") == rows[is_ghost], ghosts, -1
        )
        return nodes.astype(np.int32)

    def by_type(self, arrays: Mapping[str, Rows]) -> dict[str, Rows]:
        """For each cell type, rows for the elements of `mesh` from rows for those of the piece."""
        return {name: copies.fetch(arrays[name]) for name, copies in self._elements.items()}

    def by_element(self, values: Rows) -> Rows:
        """A row for each element of `mesh`, from a row for each element of the piece."""
        first, *others = self.by_type(self.piece.by_type(values)).values()
        return np.concatenate([first, *others]) if others else first

    def by_node(self, values: Rows) -> Rows:
        """A row for each node of `mesh`, from a row for each node of the piece."""
        return self.nodes.fetch(self.owned.first_holders.fetch(values))

    def _is_owned(self, rows: Rows) -> Rows:
        start, stop = self.owned.starts[self.comm.rank : self.comm.rank + 2]
        return (rows >= start) & (rows < stop)

    def _elements_at_owned_nodes(self, cells: Rows) -> tuple[Rows, Rows, Rows]:
        """Send each cell to the owners of its nodes. Gives their rows, holders and numbers."""
        comm, piece_rows = self.comm, self.owned.piece_rows
        owners = self.owned.owners_of(piece_rows).astype(np.int32)[cells]
        owners.sort(axis=1)
        is_new = np.diff(owners, axis=1, prepend=np.int32(-1)) != 0
        # One cell goes to every rank. It adds nothing to the rows of those that own none of its
        # nodes, and no rank is then left without a mesh or without one of the cell types.
        everyone = np.arange(comm.size * (comm.rank == comm.allgather(len(cells) > 0).index(True)))
        is_new[: len(everyone) > 0] = False
        numbers = np.concatenate([0 * everyone, is_new.nonzero()[0]])
        route = Route(comm, np.concatenate([everyone, owners[is_new]]))
        return route.send(piece_rows[cells[numbers]]), route.senders, route.send(numbers)

    def _name_as_in_pieces(self) -> None:
        piece, mesh, comm = self.piece, self.mesh, self.comm
        mesh.numbers = self.by_element(np.arange(piece.n_elements, dtype=np.int32))
        if piece.is_one_of_many:
            mesh.holders = self.by_element(np.full(piece.n_elements, comm.rank, np.int32))
        ids = piece.element_ids if piece.n_elements else np.empty(0, np.int64)
        if all(comm.allgather(ids is not None)):
            mesh.element_ids = self.by_element(np.asarray(ids))
