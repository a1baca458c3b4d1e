"""From a mesh and a form, or a solver's own element arrays, to a matrix or a vector."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .arrays import Array, like_inputs, real_array
from .backends import select_backend
from .backends.interface import BAD_ELEMENT, NOT_FINITE, Target
from .connectivity import Connectivity
from .elements import TETRA
from .errors import InputError, MeshError
from .forms import Form, Mass
from .integration.given import Given
from .integration.integral import Integral
from .integration.sources import integrated_blocks, lumped_blocks, span_for
from .integration.tables import table_for_lumping
from .integration.vectors import node_sum
from .matrix import BlockMatrix
from .mesh import Mesh, read_mesh
from .regions import RegionExpander
from .topology import CellBlock, Topology

KERNELS = ("tuned", "textbook")
_LARGEST = {np.dtype(kind): float(np.finfo(kind).max) for kind in (np.float64, np.float32)}


class Assembler:
    """Assembles matrices and vectors on one mesh, of whose points and cells it keeps a copy.

    `device` is "auto", "cpu" or "cuda". `dtype` is that of the results, float64 or float32.
    `kernel` is "tuned", or "textbook" for the method in its plainest form.
    """

    def __init__(
        self,
        mesh: Mesh,
        device: str = "auto",
        dtype: DTypeLike = np.float64,
        kernel: str = "tuned",
    ) -> None:
        if not isinstance(mesh, Mesh):
            raise InputError(f"mesh must be a Mesh, not {type(mesh).__name__}; see read_mesh")
        if kernel not in KERNELS:
            raise InputError(f"kernel must be one of {', '.join(KERNELS)}, not {kernel!r}")
        if dtype not in (np.float64, np.float32, "float64", "float32", float):
            raise InputError(f"dtype must be float64 or float32, not {dtype!r}")
        self.mesh, self.dtype, self._textbook = mesh, np.dtype(dtype), kernel == "textbook"
        self._backend = backend = select_backend(device)
        self._regions = RegionExpander(backend, mesh)
        with backend.active():
            self._topology = Topology(backend, mesh)
        self._points = self._topology.points

    @property
    def device(self) -> str:
        """Where the work is done: cpu or cuda."""
        return self._backend.name

    @property
    def connectivity(self) -> Connectivity:
        return self._topology.connectivity

    def to_device(self, values: Any) -> Array:
        """A float64 copy on this assembler's device, which later calls need not transfer."""
        with self._backend.active():
            return self._backend.asarray(real_array(values, "values"), np.float64, copy=True)

    def matrix(
        self, form_or_Ke: Any, /, *, points: Any = None, out: BlockMatrix | None = None
    ) -> BlockMatrix:
        """The matrix of a form, or the sum of element matrices shaped (elements, n k, n k).

        `points` moves the nodes for this call. `out` is an earlier result to overwrite.
        """
        with self._backend.active():
            if isinstance(form_or_Ke, Form):
                return self._matrix_of_form(form_or_Ke, points, out)
            return self._matrix_of_arrays(self._given(form_or_Ke, points, rank=2), out)

    def vector(self, form_or_fe: Any, /, *, points: Any = None) -> Array:
        """The vector of a form, or the sum of element vectors shaped (elements, n k).

        It is a NumPy array unless some input lies on the GPU.
        """
        with self._backend.active():
            if isinstance(form_or_fe, Form):
                inputs = [points, *(getattr(form_or_fe, name) for name in form_or_fe.shapes)]
                values = self._vector_of_form(form_or_fe, points)
            else:
                inputs = list(form_or_fe.values()) if isinstance(form_or_fe, dict) else [form_or_fe]
                values = self._vector_of_arrays(self._given(form_or_fe, points, rank=1))
            return like_inputs(values, inputs, self._backend)

    def _matrix_of_form(self, form: Form, points: Any, out: BlockMatrix | None) -> BlockMatrix:
        integral, moved = self._integral(form, "block"), self._moved(points)
        matrix = self._matrix_to_fill(integral.program.components, out)
        target = self._target(matrix.data)
        lumped = isinstance(form, Mass) and form.lumped
        # Every block's elements are checked before the first sum starts.
        sums = [self._prepare(c, integral, moved, target, lumped) for c in self._topology.blocks]
        for index, add_to in enumerate(sums):
            add_to(target._replace(accumulate=True) if index else target)
        self._finish(target, integral.raise_fault)
        return matrix

    def _prepare(
        self, cells: CellBlock, integral: Integral, points: Array, target: Target, lumped: bool
    ) -> Callable[[Target], None]:
        """Start the pass over a block's elements, and return the sum that follows it."""
        backend, program = self._backend, integral.program
        by_stars = (
            cells.element is TETRA
            and program.of_gradients_alone
            and not self._textbook
            and backend.can_sum_stars(cells, program)
        )
        prepared = integral.prepare(cells, points, target.status, by_stars)
        if by_stars:
            return partial(backend.sum_stars, cells, program, points, prepared)
        n_nodes, n_points = cells.element.n_nodes, integral.tables(cells).n_points
        if lumped:
            prepared = prepared._replace(shape_table=cells.table(table_for_lumping))
            source = lumped_blocks(program, n_nodes, n_points)
        else:
            most_sums = 0 if self._textbook else backend.sums_in_registers
            span = span_for(n_nodes, program.n_sums, most_sums)
            source = integrated_blocks(program, n_nodes, n_points, span)
        return partial(backend.sum_blocks, cells, source, prepared, plainly=self._textbook)

    def _matrix_of_arrays(self, given: Given, out: BlockMatrix | None) -> BlockMatrix:
        matrix = self._matrix_to_fill(given.components, out)
        # A NaN shows only in the sums, and must not cost the caller the values in `out`.
        values = matrix.data if out is None else self._backend.xp.empty_like(matrix.data)
        target = self._target(values)
        for cells, source, array in given.sources():
            self._backend.sum_blocks(cells, source, array, target, self._textbook)
            target = target._replace(accumulate=True)
        self._finish(target, given.raise_if_not_finite)
        if out is not None:
            self._backend.copy(values, out.data)
        return matrix

    def _vector_of_form(self, form: Form, points: Any) -> Array:
        integral, moved = self._integral(form, "force"), self._moved(points)
        target = self._vector_target(integral.program.components)
        for cells in self._topology.blocks:
            prepared = integral.prepare(cells, moved, target.status, for_stars=False)
            n_points = integral.tables(cells).n_points
            source = integrated_blocks(integral.program, cells.element.n_nodes, n_points, 1)
            self._sum_at_nodes(cells, node_sum(source), prepared, target)
        self._finish(target, integral.raise_fault)
        return target.values

    def _vector_of_arrays(self, given: Given) -> Array:
        target = self._vector_target(given.components)
        for cells, source, array in given.sources():
            self._sum_at_nodes(cells, node_sum(source), array, target)
        self._finish(target, given.raise_if_not_finite)
        return target.values

    def _sum_at_nodes(self, cells: CellBlock, body: Any, data: Any, target: Target) -> None:
        offsets, corners = cells.connectivity.offsets, cells.connectivity.corners
        self._backend.for_each(body, len(self._points), offsets, corners, data, target)

    def _integral(self, form: Form, method: str) -> Integral:
        if not hasattr(form, method):
            wanted = "matrix" if method == "block" else "vector"
            raise InputError(f"{form.name} does not define a {wanted}")
        return Integral(self.mesh, self._topology, self._regions, form, method)

    def _given(self, arrays: Any, points: Any, rank: int) -> Given:
        if isinstance(arrays, type) and issubclass(arrays, Form):
            raise InputError(f"call the form with its coefficients first: {arrays.__name__}(...)")
        if points is not None:
            raise InputError("`points` applies to forms; element arrays are summed as they are")
        return Given(self.mesh, self._topology, arrays, rank)

    def _moved(self, points: Any) -> Array:
        if points is None:
            return self._points
        array = real_array(points, "points")
        if array.shape != self._points.shape:
            raise MeshError(f"points must have shape {self._points.shape}, not {array.shape}")
        return self._backend.asarray(array, np.float64)

    def _matrix_to_fill(self, components: int, out: BlockMatrix | None) -> BlockMatrix:
        pattern = self._topology.pattern
        if out is None:
            shape = (pattern.n_blocks, components, components)
            return BlockMatrix(pattern, self._backend.xp.empty(shape, self.dtype))
        if not isinstance(out, BlockMatrix) or not out.pattern.same_as(pattern):
            raise InputError("`out` must be a matrix of this mesh, on this device")
        if (out.components, out.dtype) != (components, self.dtype):
            raise InputError(
                f"`out` has {out.components}x{out.components} blocks of {out.dtype}, "
                f"and the result has {components}x{components} blocks of {self.dtype}"
            )
        return out

    def _vector_target(self, components: int) -> Target:
        return self._target(self._backend.xp.zeros(len(self._points) * components, self.dtype))

    def _target(self, values: Array) -> Target:
        return Target(values, self._backend.xp.zeros(2, np.uint8), _LARGEST[self.dtype], False)

    def _finish(self, target: Target, blame_input: Callable[[], None]) -> None:
        """Wait for the kernels, and raise what they found."""
        status = self._backend.to_host(target.status)
        if status[BAD_ELEMENT] or status[NOT_FINITE]:
            blame_input()
            raise InputError(f"the sums are too large for {self.dtype}")


def assemble(
    mesh_or_path: Mesh | str | PathLike[str], form_or_Ke: Any, /, **options: Any
) -> BlockMatrix:
    """`Assembler(mesh, ...).matrix(form_or_Ke, ...)` in one call, with the options of both."""
    mesh = read_mesh(mesh_or_path) if isinstance(mesh_or_path, str | PathLike) else mesh_or_path
    for_matrix = {name: options.pop(name) for name in ("points", "out") if name in options}
    return Assembler(mesh, **options).matrix(form_or_Ke, **for_matrix)
