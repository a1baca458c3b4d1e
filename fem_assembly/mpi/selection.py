"""Selecting nodes in the pieces, and values prescribed at them.

Each rank reads a `where` on its own piece. A node is selected if any piece selects it.
"""

from collections.abc import Callable

import numpy as np

from ..arrays import on_host, real_array
from ..constraints import SAME_VALUE
from ..errors import InputError, numbered
from ..mesh.selection import Where, describe, is_key
from .agreement import collectively
from .exchange import Rows
from .piece import Piece
from .subdomain import Subdomain

# Gives the places in a flat array for the piece's nodes, and the value for each place.
Prescription = Callable[[Piece], tuple[Rows, Rows]]


def prescribed_at_owners(
    subdomain: Subdomain, per_node: int, given: list[tuple[Where, Prescription]], what: str
) -> Rows:
    """A row for each owned node, NaN where nothing is prescribed. Values may not conflict."""
    comm, piece, owned = subdomain.comm, subdomain.piece, subdomain.owned
    # The least value, and minus the greatest, so that one reduction finds both.
    bounds = np.full((piece.n_nodes * per_node, 2), np.nan)
    for where, prescription in given:
        with collectively(comm):
            if selects := _selects_something(piece, where):
                places, values = prescription(piece)
                np.fmin.at(bounds, places, np.column_stack([values, -values]))
        anywhere = any(comm.allgather(selects))
        with collectively(comm):
            if not anywhere:
                raise InputError(f"{describe(where)} selects no node")
    merged = np.full((owned.count, per_node, 2), np.nan)
    owned.piece_nodes.combine(np.fmin, bounds.reshape(-1, per_node, 2), merged)
    rounding = SAME_VALUE * max(comm.allgather(np.fmax.reduce(abs(merged), axis=None, initial=0)))
    with collectively(comm):
        if (conflicts := (-merged.sum(axis=2) > rounding).any(axis=1)).any():
            nodes = numbered(
                "node id" if piece.is_one_of_many else "node", np.sort(owned.ids[conflicts])
            )
            raise InputError(f"the {what} give different values to a component of {nodes}")
    return merged[..., 0]


def _selects_something(piece: Piece, where: Where) -> bool:
    """True too of a faulty `where`, which `selected_nodes` then refuses."""
    if not piece.n_nodes:
        return False
    if is_key(where):
        kinds = piece.boundaries, piece.node_sets, piece.regions
        return next((len(groups[where]) > 0 for groups in kinds if where in groups), True)
    chosen = on_host(real_array(where(piece.points) if callable(where) else where, "where"))
    is_mask = chosen.dtype == bool and chosen.shape == (piece.n_nodes,)
    return bool(chosen.any() if is_mask else chosen.size)
