"""One assembly of a form: the pass over the quadrature points, then the sums."""

import numpy as np

from ..arrays import Array, on_host
from ..backends.interface import Target
from ..elements import TETRA
from ..forms import Form, Mass
from ..forms.symbols import Level
from ..regions import RegionExpander
from ..topology import CellBlock, Topology
from .binding import bind
from .compiled import Prepared
from .plans import Plan, plan_for
from .points import GEOMETRY_FAULTS
from .vectors import sum_at_nodes


class Integral:
    """One of a form's methods, over a mesh whose nodes are at `points`."""

    def __init__(
        self, topology: Topology, regions: RegionExpander, form: Form, method: str, points: Array
    ) -> None:
        self._topology, self._backend, self._points = topology, topology.pattern.backend, points
        self._binding = bind(form, method, topology, regions)
        self._lumped = isinstance(form, Mass) and form.lumped
        self._varying = self._binding.varying
        self._faults: list[Array] = []
        self.components = self._binding.programs[Level.ELEMENT].components
        self.inputs = [getattr(form, name) for name in form.shapes]

    def sum_matrix(self, target: Target, plainly: bool) -> None:
        # Every block's elements are checked before the first sum starts.
        parts = [(cells, *self._prepare(cells, target, plainly)) for cells in self._topology.blocks]
        for cells, plan, prepared in parts:
            if cells.first:
                target = target._replace(accumulate=True)
            if plan.source is None:
                self._backend.sum_stars(cells, plan.program, self._points, prepared, target)
            else:
                prepared = prepared._replace(shape_table=plan.summing_table)
                self._backend.sum_blocks(cells, plan.source, prepared, target, plainly)

    def sum_vector(self, target: Target) -> None:
        for cells in self._topology.blocks:
            plan, prepared = self._prepare(cells, target, plainly=True)
            assert plan.source is not None
            sum_at_nodes(cells, plan.source, prepared, target)

    def sample(self, target: Target) -> list[Array]:
        """The records of each block, shaped (elements, points, record)."""
        samples = []
        for cells in self._topology.blocks:
            plan, prepared = self._prepare(cells, target, plainly=True)
            records = prepared.records.reshape(-1, plan.stride)[:, : plan.n_points * plan.width]
            samples.append(records.reshape(-1, plan.width, plan.n_points).swapaxes(1, 2))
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

    def _prepare(self, cells: CellBlock, target: Target, plainly: bool) -> tuple[Plan, Prepared]:
        """Start the pass over a block's points."""
        # The star kernels carry their sums from one element to the next.
        program = self._binding.programs[Level.UNIFORM if cells.element is TETRA else Level.ELEMENT]
        plan = cells.table(plan_for, program, self._lumped, plainly)
        backend, count, arrays = self._backend, len(cells.cells), [self._points]
        if not cells.first:  # sent only now, while the GPU builds the plan's tables
            self._varying = [(how, backend.asarray(a, np.float64)) for how, a in self._varying]
        for layout, array in self._varying:
            is_cut = cells.first and layout.varies_by == "element"
            arrays.append(array[cells.first :] if is_cut else array)
        records = backend.xp.empty(count * plan.stride)
        prepared = Prepared(self._binding.uniform_values(program), records, plan.shape_table)
        geometry = (
            plan.at_rest if self._points is cells.points else plan.at_rest._replace(moved=True)
        )
        self._faults.append(faults := backend.xp.empty((count, plan.n_points), np.uint8))
        arguments = geometry, tuple(arrays), prepared, faults, target.status
        backend.for_each(plan.point_pass, faults.size, *arguments)
        return plan, prepared
