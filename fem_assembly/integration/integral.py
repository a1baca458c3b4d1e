"""One assembly of a form: the pass over the quadrature points, then the sums."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..arrays import Array, on_host
from ..backends.interface import Target
from ..elements import TETRA
from ..forms import Form, Mass
from ..forms.program import Program
from ..forms.symbols import Level
from ..regions import RegionExpander
from ..topology import CellBlock, Topology
from .binding import bind
from .compiled import Prepared, record_layout
from .points import GEOMETRY_FAULTS, Geometry, first_determinants, point_pass
from .sources import integrated_blocks, lumped_blocks, span_for
from .tables import ShapeTables, table_for_lumping, tables_for_gradients, tables_for_values
from .vectors import sum_at_nodes


class Integral:
    """One of a form's methods, over a mesh whose nodes are at `points`."""

    def __init__(
        self, topology: Topology, regions: RegionExpander, form: Form, method: str, points: Array
    ) -> None:
        self._topology, self._backend, self._points = topology, topology.pattern.backend, points
        self._binding = bind(form, method, topology, regions)
        self._lumped = isinstance(form, Mass) and form.lumped
        self._faults: list[Array] = []
        self.components = self._binding.programs[Level.ELEMENT].components
        self.inputs = [getattr(form, name) for name in form.shapes]

    def sum_matrix(self, target: Target, plainly: bool) -> None:
        # Every block's elements are checked before the first sum starts.
        sums = [self._prepare_sum(cells, target, plainly) for cells in self._topology.blocks]
        for index, add_to in enumerate(sums):
            add_to(target._replace(accumulate=True) if index else target)

    def sum_vector(self, target: Target) -> None:
        for cells in self._topology.blocks:
            n_nodes, n_points = cells.element.n_nodes, self._tables(cells).n_points
            source = integrated_blocks(self._program(cells), n_nodes, n_points, 1)
            sum_at_nodes(cells, source, self._prepare(cells, target), target)

    def sample(self, target: Target) -> list[Array]:
        """The records of each block, shaped (elements, points, record)."""
        samples = []
        for cells in self._topology.blocks:
            n_points = self._tables(cells).n_points
            width, stride = record_layout(self._program(cells), n_points)
            records = self._prepare(cells, target).records.reshape(-1, stride)
            samples.append(
                records[:, : n_points * width].reshape(-1, width, n_points).swapaxes(1, 2)
            )
        return samples

    def raise_fault(self) -> None:
        """Raise the error for the first kind of fault that the pass found, if any."""
        faults = list(map(on_host, self._faults))
        kinds = GEOMETRY_FAULTS + self._binding.programs[Level.ELEMENT].faults
        for code, (complaint, error) in enumerate(kinds, start=1):
            has_it = np.concatenate([(block == code).any(axis=1) for block in faults])
            if has_it.any():
                elements = self._topology.mesh.name_elements(np.flatnonzero(has_it))
                raise error(f"{complaint} in {elements}")

    def _prepare_sum(
        self, cells: CellBlock, target: Target, plainly: bool
    ) -> Callable[[Target], None]:
        """Start the pass over a block's points, and return the sum that follows it."""
        backend, program = self._backend, self._program(cells)
        is_linear = cells.element is TETRA and program.of_gradients_alone
        if is_linear and not plainly and backend.can_sum_stars(cells, program):
            prepared = self._prepare(cells, target, for_stars=True)
            return partial(backend.sum_stars, cells, program, self._points, prepared)
        prepared = self._prepare(cells, target)
        n_nodes, n_points = cells.element.n_nodes, self._tables(cells).n_points
        if self._lumped:
            prepared = prepared._replace(shape_table=cells.table(table_for_lumping))
            source = lumped_blocks(program, n_nodes, n_points)
        else:
            span = 1 if plainly else span_for(n_nodes, program.n_sums, backend.sums_in_registers)
            source = integrated_blocks(program, n_nodes, n_points, span)
        return partial(backend.sum_blocks, cells, source, prepared, plainly=plainly)

    def _prepare(self, cells: CellBlock, target: Target, for_stars: bool = False) -> Prepared:
        xp, count, tables = self._backend.xp, len(cells.cells), self._tables(cells)
        program = self._program(cells)
        _, stride = record_layout(program, tables.n_points, for_stars)
        prepared = Prepared(
            self._binding.uniform_values(program), xp.empty(count * stride), tables.shapes
        )
        moved = self._points is not cells.points
        geometry = Geometry(cells.cells, tables.weights, cells.table(first_determinants), moved)
        self._faults.append(faults := xp.empty((count, tables.n_points), np.uint8))
        body = point_pass(program, cells.element.n_nodes, tables.n_points, for_stars)
        arrays = self._points, *self._coefficients(cells)
        self._backend.for_each(body, faults.size, geometry, arrays, prepared, faults, target.status)
        return prepared

    def _coefficients(self, cells: CellBlock) -> Iterator[Array]:
        """Those that vary, on the device. The host stages them while star tables are built."""
        for layout, array in self._binding.varying:
            if layout.varies_by == "element" and len(array) > len(cells.cells):
                array = array[cells.first : cells.first + len(cells.cells)]
            yield self._backend.asarray(array, np.float64)

    def _program(self, cells: CellBlock) -> Program:
        """The star kernels carry their sums from one element to the next."""
        return self._binding.programs[Level.UNIFORM if cells.element is TETRA else Level.ELEMENT]

    def _tables(self, cells: CellBlock) -> ShapeTables:
        gradients = self._program(cells).of_gradients_alone
        return cells.table(tables_for_gradients if gradients else tables_for_values)
