"""An element's shape functions at its quadrature points, on the device."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..elements import Element
from ..topology import CellBlock


class ShapeTables(NamedTuple):
    """A rule's shape table (see `geometry`) and its weights."""

    shapes: Array
    weights: Array
    n_points: int


def tables_for_gradients(cells: CellBlock) -> ShapeTables:
    return _tables(cells, "stiffness_rule")


def tables_for_values(cells: CellBlock) -> ShapeTables:
    return _tables(cells, "mass_rule")


def table_for_lumping(cells: CellBlock) -> Array:
    """`table[q, a]` holds the square of shape function `a`, and the sum of all the squares."""
    squares = cells.element.values(cells.element.mass_rule.points) ** 2
    table = np.dstack(np.broadcast_arrays(squares, squares.sum(axis=1, keepdims=True)))
    return cells.backend.asarray(table, np.float64)


def _tables(cells: CellBlock, rule: str) -> ShapeTables:
    shapes, weights = (cells.backend.asarray(a, np.float64) for a in _on_host(cells.element, rule))
    return ShapeTables(shapes, weights, len(weights))


@cache
def _on_host(element: Element, rule: str) -> tuple[Array, Array]:
    points, weights = getattr(element, rule)
    return np.dstack([element.values(points), element.gradients(points)]).swapaxes(1, 2), weights
