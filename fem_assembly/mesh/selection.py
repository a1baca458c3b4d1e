"""What a `where` selects: nodes, or the faces of elements."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import on_host, real_array
from ..elements import ELEMENTS, Element
from ..elements.surfaces import SURFACES
from ..errors import InputError
from .checks import Indices, checked_indices
from .geometry import handedness
from .groups import Key, UnknownGroupError
from .mesh import Mesh

Where = Key | ArrayLike | Callable[[NDArray[np.float64]], ArrayLike]


class Faces(NamedTuple):
    """Faces of one shape, each wound anticlockwise as seen from outside its element."""

    nodes: Indices
    is_inner: NDArray[np.bool_]  # whether a second element shares it


def describe(where: Where) -> str:
    if is_key(where):
        return repr(where)
    return "the function" if callable(where) else "the array of nodes"


def selected_nodes(mesh: Mesh, where: Where) -> Indices:
    """The nodes of a group or a predicate, ascending, or those of an array, in its order.

    A key is sought among the boundaries, then the node sets, then the regions.
    """
    if is_key(where):
        nodes = np.unique(_nodes_of_group(mesh, where))
    else:
        chosen = on_host(real_array(where(mesh.points) if callable(where) else where, "where"))
        if chosen.dtype == bool or callable(where):
            if chosen.dtype != bool or chosen.shape != (mesh.n_nodes,):
                raise InputError(
                    f"a mask needs a boolean for each of the {mesh.n_nodes} nodes; "
                    f"this has shape {chosen.shape} and type {chosen.dtype}"
                )
            chosen = np.flatnonzero(chosen)
        nodes = checked_indices(chosen.ravel(), mesh.n_nodes, "where", "node")
    if not len(nodes):
        raise InputError(f"{describe(where)} selects no node")
    return nodes


def selected_faces(mesh: Mesh, where: Where) -> list[Faces]:
    """A boundary's faces, or else the outer faces whose corners are all selected."""
    is_selected = np.zeros(mesh.n_nodes, bool)
    is_selected[selected_nodes(mesh, where)] = True
    sides = _sides_within(mesh, is_selected)
    tokens = np.random.default_rng(0).integers(1 << 60, size=mesh.n_nodes)
    marks = [_mark(tokens, cells[:, element.faces[side]]) for element, cells, side in sides]
    distinct, first, counts = np.unique(
        np.concatenate([np.empty(0, np.int64), *marks]), return_index=True, return_counts=True
    )
    wanted = counts == 1
    if is_key(where) and where in mesh.boundaries:
        listed = _mark(tokens, mesh.boundaries[where])
        if strays := np.count_nonzero(~np.isin(listed, distinct)):
            raise InputError(f"{strays} faces of {where!r} are not faces of any element")
        wanted = np.isin(distinct, listed)
    if not wanted.any():
        raise InputError(f"{describe(where)} selects no face on the surface of the mesh")

    sharers = np.zeros(counts.sum(), np.int64)
    sharers[first[wanted]] = counts[wanted]
    by_side = np.split(sharers, np.cumsum([len(mark) for mark in marks])[:-1])
    points = np.asfortranarray(mesh.points)  # as `handedness` wants them, once for all sides
    return [
        Faces(_outward(points, element, cells[count > 0], side), count[count > 0] > 1)
        for (element, cells, side), count in zip(sides, by_side, strict=True)
        if count.any()
    ]


def is_key(where: Any) -> TypeGuard[Key]:
    return isinstance(where, str | numbers.Integral)


def _nodes_of_group(mesh: Mesh, key: Key) -> Indices:
    for groups in (mesh.boundaries, mesh.node_sets):
        if key in groups:
            return groups[key]
    if key not in mesh.regions:
        known = ", ".join(map(repr, {**mesh.boundaries, **mesh.node_sets, **mesh.regions}))
        raise UnknownGroupError(f"the mesh has no group {key!r}; it has: {known or 'none'}")
    inside = np.zeros(mesh.n_elements, bool)
    inside[mesh.regions[key]] = True
    by_type = np.split(inside, np.cumsum([len(cells) for cells in mesh.cells.values()])[:-1])
    blocks = zip(mesh.cells.values(), by_type, strict=True)
    return np.concatenate([cells[rows].ravel() for cells, rows in blocks])


def _sides_within(mesh: Mesh, is_selected: NDArray[np.bool_]) -> list[tuple[Element, Indices, int]]:
    """For each side of each type of element, the cells whose corners there are all selected."""
    sides = []
    for name, cells in mesh.cells.items():
        element = ELEMENTS[name]
        by_corner = is_selected.view(np.uint8)[cells[:, : len(element.corners)]]
        near = cells[sum(by_corner.T) >= 3]
        for side, corners in enumerate(element.face_corners):
            sides.append((element, near[is_selected[near[:, corners]].all(axis=1)], side))
    return sides


def _mark(tokens: NDArray[np.int64], faces: Indices) -> NDArray[np.int64]:
    """A number that is the same for faces with the same set of corners."""
    corners = np.sort(faces[:, : len(SURFACES[faces.shape[1]].corners)], axis=1)
    return (tokens[corners] * (np.diff(corners, axis=1, prepend=-1) != 0)).sum(axis=1)


def _outward(points: NDArray[np.float64], element: Element, cells: Indices, side: int) -> Indices:
    is_left_handed = handedness(points, cells, element.name) < 0
    faces, n_corners = cells[:, element.faces[side]], len(element.face_corners[side])
    backwards = [0, *range(n_corners - 1, 0, -1), *range(faces.shape[1] - 1, n_corners - 1, -1)]
    return np.where(is_left_handed[:, None], faces[:, backwards], faces)
