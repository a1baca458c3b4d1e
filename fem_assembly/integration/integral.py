"""A form bound to a mesh for one assembly."""

from collections.abc import Hashable, Mapping

import numpy as np

from ..arrays import Array, real_array
from ..errors import InputError
from ..forms.coefficients import Layout, layout_of, single_value, values_by_region
from ..forms.form import Form, Nodal
from ..forms.program import Program, write_program
from ..forms.tracing import trace
from ..mesh import Mesh
from ..regions import RegionExpander
from ..topology import CellBlock, Topology
from .compiled import Prepared, functions_of, record_layout
from .points import GEOMETRY_FAULTS, Geometry, handedness, point_pass
from .tables import ShapeTables, tables_for_gradients, tables_for_values

_programs: dict[Hashable, Program] = {}


class Integral:
    """A form's program for `method`, with its coefficients on the device."""

    def __init__(
        self, mesh: Mesh, topology: Topology, regions: RegionExpander, form: Form, method: str
    ) -> None:
        self._mesh, self._backend = mesh, topology.pattern.backend
        self._arrays: list[Array] = []
        self._faults: list[Array] = []
        numbers: list[float] = []
        layouts = []
        for name, shapes in form.shapes.items():
            value = getattr(form, name)
            if isinstance(value, Mapping) and not isinstance(shapes, Nodal):
                array = regions.expand(name, list(value), values_by_region(form, name, value))
                layouts.append(Layout(name, "element", array.shape[1:]))
            else:
                array = real_array(value, name)
                n_nodes = topology.pattern.n_nodes
                layouts.append(layout_of(form, name, array, topology.n_elements, n_nodes))
            if layouts[-1].varies_by == "nothing":
                numbers += single_value(form, name, value, name).ravel().tolist()
            else:
                self._arrays.append(self._backend.asarray(array, np.float64))
        self._by_element = [a.varies_by == "element" for a in layouts if a.varies_by != "nothing"]
        self.program = _program_of(form, method, tuple(layouts))
        self._uniform = _uniform_values(form, self.program, numbers)

    def tables(self, cells: CellBlock) -> ShapeTables:
        gradients = self.program.of_gradients_alone
        return cells.table(tables_for_gradients if gradients else tables_for_values)

    def prepare(self, cells: CellBlock, points: Array, status: Array, for_stars: bool) -> Prepared:
        """Start the pass over a block's quadrature points. Call it for each block in order."""
        xp, count, tables = self._backend.xp, len(cells.cells), self.tables(cells)
        _, stride = record_layout(self.program, tables.n_points, for_stars)
        prepared = Prepared(self._uniform, xp.empty(count * stride), tables.shapes)
        moved = points is not cells.points
        geometry = Geometry(cells.cells, tables.weights, cells.table(handedness), moved)
        own = [
            array[cells.first :] if by_element and cells.first else array
            for array, by_element in zip(self._arrays, self._by_element, strict=True)
        ]
        self._faults.append(faults := xp.empty((count, tables.n_points), np.uint8))
        body = point_pass(self.program, cells.element.n_nodes, tables.n_points, for_stars)
        self._backend.for_each(
            body, faults.size, geometry, (points, *own), prepared, faults, status
        )
        return prepared

    def raise_fault(self) -> None:
        """Raise the error for the first kind of fault that the pass found, if any."""
        faults = [self._backend.to_host(block) for block in self._faults]
        for code, (complaint, error) in enumerate(GEOMETRY_FAULTS + self.program.faults, start=1):
            has_it = np.concatenate([(block == code).any(axis=1) for block in faults])
            if has_it.any():
                raise error(f"{complaint} in {self._mesh.name_elements(np.flatnonzero(has_it))}")


def _program_of(form: Form, method: str, layouts: tuple[Layout, ...]) -> Program:
    # A user's form is traced every time, since it may read globals that have changed.
    if form.identity is None:
        return write_program(trace(form, method, layouts))
    key = form.identity, method, layouts
    if key not in _programs:
        _programs[key] = write_program(trace(form, method, layouts))
    return _programs[key]


def _uniform_values(form: Form, program: Program, numbers: list[float]) -> tuple[float, ...]:
    try:
        return functions_of(program).uniform_values(numbers)
    except (ArithmeticError, ValueError, TypeError) as error:
        raise InputError(f"{form.name} has no real value at these coefficients: {error}") from error
