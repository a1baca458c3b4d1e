"""An element's shape functions at its quadrature points, on the device."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..elements.quadrature import Rule
from ..topology import CellBlock


class ShapeTables(NamedTuple):
    """A rule's shape table (see `geometry`) and its weights."""

    shapes: Array
    weights: Array
    n_points: int


def tables_for_gradients(cells: CellBlock) -> ShapeTables:
    return _tables(cells, cells.element.stiffness_rule)


def tables_for_values(cells: CellBlock) -> ShapeTables:
    return _tables(cells, cells.element.mass_rule)


def table_for_lumping(cells: CellBlock) -> Array:
    """`table[q, a]` holds the square of shape function `a`, and the sum of all the squares."""
    squares = cells.element.values(cells.element.mass_rule.points) ** 2
    table = np.dstack(np.broadcast_arrays(squares, squares.sum(axis=1, keepdims=True)))
    return cells.backend.asarray(table, np.float64)


def _tables(cells: CellBlock, rule: Rule) -> ShapeTables:
    shapes = np.dstack([cells.element.values(rule.points), cells.element.gradients(rule.points)])
    on_device = (
        cells.backend.asarray(table, np.float64) for table in (shapes.swapaxes(1, 2), rule.weights)
    )
    return ShapeTables(next(on_device), next(on_device), len(rule.weights))
