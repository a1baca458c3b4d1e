"""The pass over the quadrature points: check each one, and record what the sums need of it.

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
from ..topology import CellBlock
from .compiled import Prepared, functions_of, record_layout
from .geometry import Place, jacobian_at
from .tables import tables_for_gradients

# Fault codes count from 1, and a form's own follow these.
GEOMETRY_FAULTS = (
    ("the coordinates are not finite", MeshError),
    ("there is no volume", MeshError),
    ("the Jacobian changes sign", MeshError),
    ("`points` turns the mesh inside out", MeshError),
)
_NOT_FINITE, _FLAT, _TANGLED, _INVERTED = range(1, 5)
_UNUSED = ((0.0, 0.0, 0.0),) * 3


class Geometry(NamedTuple):
    cells: Array
    weights: Array
    determinants: Array  # see `first_determinants`
    moved: bool


@kernel_factory
def point_pass(
    program: Program, n_nodes: int, n_points: int, for_stars: bool
) -> Callable[..., None]:
    """The body for one quadrature point. `arrays` holds the coordinates, then the coefficients."""
    at_point, inverse_at = functions_of(program).at_point, 1 + program.n_stored
    width, stride = record_layout(program, n_points, for_stars)
    # A 4-node tetrahedron has one Jacobian throughout, whose determinant is known until it moves.
    needs_only_volume = n_nodes == 4 and width == inverse_at and not program.uses_field_gradients

    @portable
    def record(element: int, q: int, geometry: Geometry, arrays: Array, prepared: Prepared) -> int:
        """Write the point's record, or return its fault."""
        place = Place(geometry.cells, element * n_nodes, n_nodes, prepared.shape_table, q)
        determinant, inverse = geometry.determinants[element], _UNUSED
        if geometry.moved or not needs_only_volume:
            determinant, inverse = jacobian_at(arrays[0], place)
        if not 0 < abs(determinant) < math.inf:
            return _FLAT if determinant == 0 else _NOT_FINITE
        if (determinant > 0) != (geometry.determinants[element] > 0):
            return _INVERTED if geometry.moved else _TANGLED

        records, at, site = prepared.records, element * stride + q, (place, inverse)
        fault, scale = at_point(
            prepared.uniform, arrays, element, site, records, at + n_points, n_points
        )
        # Stars multiply two gradients that are each too long by the determinant.
        measure = 1 / determinant if for_stars else determinant
        records[at] = scale * geometry.weights[q] * abs(measure)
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


def first_determinants(cells: CellBlock) -> Array:
    """The Jacobian's determinant at each element's first quadrature point, as the mesh has it."""
    determinants = cells.backend.xp.empty(len(cells.cells))
    arrays = cells.cells, cells.points, cells.table(tables_for_gradients).shapes, determinants
    cells.backend.for_each(_measurer(cells.element.n_nodes), len(determinants), *arrays)
    return determinants


@kernel_factory
def _measurer(n_nodes: int) -> Callable[..., None]:
    @portable
    def measure(element: int, cells: Array, points: Array, table: Array, result: Array) -> None:
        result[element] = jacobian_at(points, Place(cells, element * n_nodes, n_nodes, table, 0))[0]

    return measure
