"""Loads on faces and nodes, at the nodes that a rank owns."""

import copy
from contextlib import suppress

import numpy as np

from ..arrays import on_host, real_array
from ..elements.surfaces import SURFACES
from ..errors import InputError
from ..loads import BoundaryLoad, PointLoad
from ..mesh import Mesh
from ..mesh.selection import Where, describe, is_key, selected_faces, selected_nodes
from .agreement import agreed, collectively
from .exchange import Route, Rows
from .piece import Piece
from .selection import prescribed_at_owners
from .subdomain import Subdomain


def boundary_load(subdomain: Subdomain, load: BoundaryLoad, points: Rows | None) -> Rows:
    """A row for each owned node. `points` moves the nodes of the subdomain's mesh."""
    moved = subdomain.mesh.points if points is None else points
    if isinstance(load, PointLoad):
        return _point_load(subdomain, load, subdomain.owned.piece_nodes.fetch(moved))
    return _surface_load(subdomain, load, moved)


def _point_load(subdomain: Subdomain, load: PointLoad, points: Rows) -> Rows:
    """A node that several pieces select bears the load once."""

    def forces(piece: Piece) -> tuple[Rows, Rows]:
        places = (
            3 * selected_nodes(piece, load.where).astype(np.int64)[:, None] + range(3)
        ).ravel()
        return places, load.at_nodes(piece, points).ravel()[places]

    return np.nan_to_num(prescribed_at_owners(subdomain, 3, [(load.where, forces)], "point loads"))


def _surface_load(subdomain: Subdomain, load: BoundaryLoad, points: Rows) -> Rows:
    """Each face is loaded by the owner of its corner with the lowest row.

    That rank has the elements on both sides, so it does not take a cut between ranks for a surface.
    """
    comm, mesh, where = subdomain.comm, subdomain.mesh, load.where
    with collectively(comm):
        settings = _settings(load)
    agreed(comm, type(load).__name__, settings)
    if is_key(where) and where in subdomain.piece.boundaries:
        faces = _listed_faces(subdomain, subdomain.piece.boundaries[where])
    else:
        faces = _outer_faces(subdomain, where)

    anywhere, loads = any(comm.allgather(len(faces) > 0)), None
    with collectively(comm):
        if not anywhere:
            raise InputError(f"{describe(where)} selects no face on the surface of the mesh")
        if len(faces):
            local = copy.copy(load)
            local.where = key = where if is_key(where) else describe(where)
            loads = local.at_nodes(Mesh(mesh.points, mesh.cells, boundaries={key: faces}), points)
    per_node = agreed(comm, "the load's size", None if loads is None else loads.shape[1])
    loads = np.zeros((mesh.n_nodes, per_node)) if loads is None else loads
    return subdomain.nodes.combine(np.add, loads, np.zeros((subdomain.owned.count, per_node)))


def _settings(load: BoundaryLoad) -> dict[str, object]:
    """What must be the same on all ranks, since any of them may load a face of any piece."""
    settings: dict[str, object] = {"where": load.where if is_key(load.where) else "no group"}
    for name, value in vars(load).items():
        if name != "where" and not callable(value):
            if (array := on_host(real_array(value, name))).size > 3:
                raise InputError(f"{name} must be one value, or a function of the coordinates")
            settings[name] = repr(array.astype(float).tolist())
    return settings


def _listed_faces(subdomain: Subdomain, listed: Rows) -> Rows:
    rows = subdomain.owned.piece_rows[_four_corners(listed)]
    route = Route(subdomain.comm, subdomain.owned.owners_of(rows.min(axis=1)))
    faces = subdomain.nodes_of_rows(route.send(rows))
    faces[(faces < 0).any(axis=1)] = 0  # no element has such a face, and the load will say so
    return faces


def _outer_faces(subdomain: Subdomain, where: Where) -> Rows:
    def ones(piece: Piece) -> tuple[Rows, Rows]:
        nodes = selected_nodes(piece, where)
        return nodes, np.ones(len(nodes))

    marks = prescribed_at_owners(subdomain, 1, [(where, ones)], "selections")
    is_selected, found = subdomain.nodes.fetch(marks[:, 0] == 1), []
    with suppress(InputError):  # it selects none on this rank
        found = [
            _four_corners(faces.nodes) for faces in selected_faces(subdomain.mesh, is_selected)
        ]
    faces = np.concatenate([np.empty((0, 4), np.int32), *found])
    owners = subdomain.owned.owners_of(subdomain.rows[faces].min(axis=1))
    return faces[owners == subdomain.comm.rank]


def _four_corners(faces: Rows) -> Rows:
    """Faces of any shape at one width. A triangle's last corner is repeated."""
    return faces[:, np.arange(4).clip(max=len(SURFACES[faces.shape[1]].corners) - 1)]
