"""From forms and arrays in the numbering of the pieces to the same on each rank's own mesh."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arrays import on_host, real_array
from ..errors import MeshError
from ..forms import Form, Nodal
from ..forms.coefficients import layout_of, single_value, values_by_region
from ..integration.given import arrays_by_type
from .agreement import agreed, collectively
from .exchange import Rows
from .piece import Piece
from .subdomain import Subdomain


class _Varying(NamedTuple):
    """Stands for an array, in what the ranks must agree on."""

    by: str
    shape: tuple[int, ...]

    def __repr__(self) -> str:
        return f"an array by {self.by}"


def local_form(subdomain: Subdomain, form: Form) -> Form:
    """The form with the coefficients of the ranks that have a piece."""
    piece, outline, arrays = subdomain.piece, None, dict[str, Rows]()
    with collectively(subdomain.comm):
        if piece.n_nodes:
            outline = {name: _outline(piece, form, name, arrays) for name in form.shapes}
    local = copy.copy(form)
    for name, value in agreed(subdomain.comm, f"{form.name}'s coefficients", outline).items():
        if isinstance(value, _Varying):
            spread: Callable[[Rows], Rows] = getattr(subdomain, f"by_{value.by}")
            value = spread(arrays.get(name, np.empty((0, *value.shape))))
        setattr(local, name, value)
    return local


def _outline(piece: Piece, form: Form, name: str, arrays: dict[str, Rows]) -> Any:
    """A coefficient in plain Python values. One that varies is put in `arrays` instead."""
    value = getattr(form, name)
    if isinstance(value, Mapping) and not isinstance(form.shapes[name], Nodal):
        return dict(zip(value, values_by_region(form, name, value).tolist(), strict=True))
    array = real_array(value, name)
    _, by, shape = layout_of(form, name, array, piece.n_elements, piece.n_nodes)
    if by == "nothing":
        return single_value(form, name, value, name).tolist()
    arrays[name] = np.asarray(on_host(array), np.float64).reshape(-1, *shape)
    return _Varying(by, shape)


def local_element_arrays(subdomain: Subdomain, given: Any, rank: int) -> dict[str, Rows]:
    """Element matrices (`rank` 2) or vectors (1), for each cell type."""
    piece, arrays, components = subdomain.piece, {}, None
    with collectively(subdomain.comm):
        if piece.n_nodes:
            own = copy.copy(piece)
            own.cells = {name: cells for name, cells in piece.cells.items() if len(cells)}
            checked, components = arrays_by_type(own, given, rank)
            for name, array in zip(own.cells, checked, strict=True):
                arrays[name] = np.asarray(on_host(array), np.float64)
    per_node = agreed(subdomain.comm, "the unknowns at each node", components)
    for name, cells in piece.cells.items():
        arrays.setdefault(name, np.empty((0, *[cells.shape[1] * per_node] * rank)))
    return subdomain.by_type(arrays)


def local_points(subdomain: Subdomain, points: Any) -> Rows | None:
    """The moved points, or None if the nodes stay where they are."""
    piece, array = subdomain.piece, np.empty((0, 3))
    if not agreed(subdomain.comm, "giving `points`", points is not None if piece.n_nodes else None):
        return None
    with collectively(subdomain.comm):
        if piece.n_nodes:
            array = np.asarray(on_host(real_array(points, "points")), np.float64)
        if array.shape != piece.points.shape:
            raise MeshError(f"points must have shape {piece.points.shape}, not {array.shape}")
    return subdomain.by_node(array)
