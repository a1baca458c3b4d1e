"""The pass over the quadrature points: check each one, and record what the sums need of it.

It runs before any sum, so a bad element or coefficient leaves the caller's matrix as it was.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..backends.interface import BAD_ELEMENT
from ..compilation import kernel_factory, portable
from ..errors import MeshError
from ..forms.program import Program
from ..topology import CellBlock
from .compiled import Prepared, functions_of, record_layout
from .geometry import (
    Place,
    cofactors_of,
    dot,
    rounding_of_determinant,
    scaled,
    tangents_at,
    vector_at,
)
from .tables import tables_for_gradients

# Fault codes count from 1, and a form's own follow these.
GEOMETRY_FAULTS = (
    ("the coordinates are not finite", MeshError),
    ("there is no volume", MeshError),
    ("the Jacobian changes sign", MeshError),
    ("`points` turns the mesh inside out", MeshError),
)
_NOT_FINITE, _FLAT, _TANGLED, _INVERTED = range(1, 5)


class Geometry(NamedTuple):
    cells: Array
    weights: Array
    right_handed: Array  # each element, as the mesh has it
    moved: bool


@kernel_factory
def point_pass(
    program: Program, n_nodes: int, n_points: int, for_stars: bool
) -> Callable[..., None]:
    """The body for one quadrature point. `arrays` holds the coordinates, then the coefficients."""
    at_point, inverse_at = functions_of(program).at_point, 1 + program.n_stored
    width, stride = record_layout(program, n_points, for_stars)

    @portable
    def record(element: int, q: int, geometry: Geometry, arrays: Array, prepared: Prepared) -> int:
        """Write the point's record, or return its fault."""
        place = Place(geometry.cells, element * n_nodes, n_nodes, prepared.shape_table, q)
        tangents = tangents_at(arrays[0], place)
        cofactors = cofactors_of(tangents)
        determinant = dot(tangents[0], cofactors[0])
        position = vector_at(arrays[0], 3 * geometry.cells[element * n_nodes])
        if not abs(determinant) > rounding_of_determinant(tangents, cofactors, position):
            return _FLAT if abs(determinant) < math.inf else _NOT_FINITE
        if (determinant > 0) != bool(geometry.right_handed[element]):
            return _INVERTED if geometry.moved else _TANGLED

        reciprocal = 1 / determinant
        inverse = (
            scaled(reciprocal, cofactors[0]),
            scaled(reciprocal, cofactors[1]),
            scaled(reciprocal, cofactors[2]),
        )
        records, at, site = prepared.records, element * stride + q, (place, inverse)
        fault, scale = at_point(
            prepared.uniform, arrays, element, site, records, at + n_points, n_points
        )
        # Stars multiply two gradients that are each too long by the determinant.
        records[at] = scale * geometry.weights[q] * abs(reciprocal if for_stars else determinant)
        for i in range(width - inverse_at):
            records[at + (inverse_at + i) * n_points] = inverse[i // 3][i % 3]
        return _INVERTED + fault if fault else 0

    @portable
    def prepare_point(
        index: int,
        geometry: Geometry,
        arrays: Array,
        prepared: Prepared,
        faults: Array,
        status: Array,
    ) -> None:
        fault = record(index // n_points, index % n_points, geometry, arrays, prepared)
        faults[index] = fault
        if fault:
            status[BAD_ELEMENT] = 1

    return prepare_point


def handedness(cells: CellBlock) -> Array:
    """One for each element whose Jacobian is positive at its first quadrature point, else zero."""
    right_handed = cells.backend.xp.empty(len(cells.cells), np.uint8)
    arrays = cells.cells, cells.points, cells.table(tables_for_gradients).shapes, right_handed
    cells.backend.for_each(_hand_finder(cells.element.n_nodes), len(right_handed), *arrays)
    return right_handed


@kernel_factory
def _hand_finder(n_nodes: int) -> Callable[..., None]:
    @portable
    def find_hand(element: int, cells: Array, points: Array, table: Array, hands: Array) -> None:
        tangents = tangents_at(points, Place(cells, element * n_nodes, n_nodes, table, 0))
        hands[element] = dot(tangents[0], cofactors_of(tangents)[0]) > 0

    return find_hand
