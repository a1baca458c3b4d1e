"""The pass over the elements: check each one, and record what its quadrature points need.

It runs before any sum, so a bad element or coefficient leaves the caller's matrix as it was.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..arrays import Array
from ..backends.interface import BAD_ELEMENT
from ..compilation import kernel_factory, portable
from ..errors import MeshError
from ..forms.program import Program
from .compiled import Prepared, functions_of, record_width
from .geometry import (
    Place,
    cofactors_of,
    dot,
    rounding_of_determinant,
    scaled,
    tangents_at,
    vector_at,
)

# Fault codes count from 1, and a form's own follow these.
GEOMETRY_FAULTS = (
    ("the coordinates are not finite", MeshError),
    ("there is no volume", MeshError),
    ("the Jacobian changes sign", MeshError),
    ("`points` turns the mesh inside out", MeshError),
)
_NOT_FINITE, _FLAT, _TANGLED, _INVERTED = range(1, 5)


class Geometry(NamedTuple):
    """`mesh_points` are the mesh's own, which set each element's orientation if it has `moved`."""

    cells: Array
    weights: Array
    mesh_points: Array
    moved: bool


@kernel_factory
def element_pass(
    program: Program, n_nodes: int, n_points: int, for_stars: bool
) -> Callable[..., None]:
    """The body for one element. `arrays` holds the coordinates, then the varying coefficients."""
    at_point = functions_of(program).at_point
    width, inverse_at = record_width(program, for_stars), 1 + program.n_stored

    @portable
    def first_fault(element: int, geometry: Geometry, arrays: Array, prepared: Prepared) -> int:
        points, records, orientation = arrays[0], prepared.records, 0.0
        position = vector_at(points, 3 * geometry.cells[element * n_nodes])
        for q in range(n_points):
            table = prepared.shape_table
            place = Place(geometry.cells, element * n_nodes, n_nodes, table, q * n_nodes)
            tangents = tangents_at(points, place)
            cofactors = cofactors_of(tangents)
            determinant = dot(tangents[0], cofactors[0])
            if not abs(determinant) > rounding_of_determinant(tangents, cofactors, position):
                return _FLAT if abs(determinant) < math.inf else _NOT_FINITE
            reciprocal = 1 / determinant
            if orientation * reciprocal < 0:
                return _TANGLED
            orientation = determinant
            if geometry.moved and q == n_points - 1:
                unmoved = tangents_at(geometry.mesh_points, place)
                if dot(unmoved[0], cofactors_of(unmoved)[0]) * reciprocal < 0:
                    return _INVERTED

            inverse = (
                scaled(reciprocal, cofactors[0]),
                scaled(reciprocal, cofactors[1]),
                scaled(reciprocal, cofactors[2]),
            )
            at = (element * n_points + q) * width
            site = (place, inverse)
            fault, scale = at_point(prepared.uniform, arrays, element, site, records, at + 1)
            if fault:
                return _INVERTED + fault
            # Stars multiply two gradients that are each too long by the determinant.
            records[at] = (
                scale * geometry.weights[q] * abs(reciprocal if for_stars else determinant)
            )
            for i in range(width - inverse_at):
                records[at + inverse_at + i] = inverse[i // 3][i % 3]
        return 0

    @portable
    def prepare_element(
        element: int,
        geometry: Geometry,
        arrays: Array,
        prepared: Prepared,
        faults: Array,
        status: Array,
    ) -> None:
        faults[element] = fault = first_fault(element, geometry, arrays, prepared)
        if fault:
            status[BAD_ELEMENT] = 1

    return prepare_element
