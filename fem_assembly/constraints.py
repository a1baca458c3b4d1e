"""Prescribed values, and how they enter a system."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Array, like_inputs, on_host, real_array
from .compilation import kernel_factory, portable
from .errors import InputError, numbered
from .matrix import BlockMatrix
from .mesh import Mesh
from .mesh.fields import values_at
from .mesh.selection import Where, selected_nodes


@dataclass(eq=False)
class Fix:
    """Holds some `components` of the selected nodes at `value`.

    `components` is made of "x", "y" and "z", or lists their numbers; "xyz" holds all that a node
    has. `value` is a number, one for each of those components, an array with such a row for each
    node, or a function of the nodes' coordinates that gives one of these.
    """

    where: Where
    value: Any = 0.0
    components: str | Sequence[int] = "xyz"

    def dofs_and_values(self, mesh: Mesh, per_node: int) -> tuple[NDArray[Any], NDArray[Any]]:
        nodes, components = selected_nodes(mesh, self.where), self._numbers(per_node)
        positions = mesh.points[nodes]
        value = real_array(self.value(positions) if callable(self.value) else self.value, "value")
        if value.ndim == 0 or (value.ndim == 1 and len(components) == 1 and len(value) != 1):
            values = values_at(positions, value, (), "value").repeat(len(components))
        else:
            values = values_at(positions, value, (len(components),), "value").ravel()
        return (per_node * nodes.astype(np.int64)[:, None] + components).ravel(), values

    def _numbers(self, per_node: int) -> list[int]:
        given: Any = self.components
        if isinstance(given, str):
            given = range(per_node) if given == "xyz" else map("xyz".find, given.lower())
        numbers = np.ravel(given if isinstance(given, int) else list(given)).tolist()
        if not numbers or not all(number in range(per_node) for number in numbers):
            raise InputError(
                f"components {self.components!r} are not among a node's {per_node}; "
                "name them as x, y and z, or number them from 0"
            )
        return list(map(int, numbers))


Constraints = Fix | Iterable[Fix]

SAME_VALUE = 1e-12  # prescribed values that differ by less of their size do not conflict


def fixes_in(constraints: Constraints) -> list[Fix]:
    fixes: list[Any] = (
        [constraints] if isinstance(constraints, Fix | str) else [*(constraints or ())]
    )
    for fix in fixes:
        if not isinstance(fix, Fix):
            raise InputError(f"a constraint must be a Fix, not {fix!r}")
    return fixes


class Prescribed(NamedTuple):
    """For each degree of freedom, whether it is held and at what value (zero where it is not)."""

    is_held: NDArray[np.bool_]
    values: NDArray[np.float64]


def prescribed_by(constraints: Constraints, K: BlockMatrix) -> Prescribed:
    """What the constraints hold. A node that no element uses is held too."""
    if not isinstance(K, BlockMatrix):
        raise InputError(f"expected a matrix from an Assembler, not {type(K).__name__}")
    is_held, values = np.zeros(K.shape[0], bool), np.zeros(K.shape[0])
    for fix in fixes_in(constraints):
        dofs, wanted = fix.dofs_and_values(K.mesh, K.components)
        before = np.where(is_held[dofs], values[dofs], wanted)
        is_held[dofs], values[dofs] = True, wanted
        rounding = SAME_VALUE * max(abs(before).max(), abs(wanted).max())
        conflicts = np.maximum(abs(before - wanted), abs(values[dofs] - wanted)) > rounding
        if conflicts.any():
            nodes = numbered("node", np.unique(dofs[conflicts] // K.components))
            raise InputError(f"the constraints give different values to a component of {nodes}")
    is_held |= np.repeat(np.diff(on_host(K.indptr)) == 1, K.components)
    return Prescribed(is_held, values)


def apply_constraints(K: BlockMatrix, f: Any, constraints: Constraints) -> None:
    """Change `K` and `f` in place, so that the solution of `K u = f` meets the constraints.

    Held rows and columns become zero but for their diagonal, which keeps its size, so `K` keeps its
    pattern, symmetry and conditioning. `f` may be None.
    """
    prescribed, backend = prescribed_by(constraints, K), K.pattern.backend
    with backend.active():
        if f is None:
            hold(K, prescribed.is_held)
            return
        load = checked_vector(K, f, "f")
        if (
            not hasattr(f, "shape")
            or load.dtype.kind != "f"
            or not getattr(load.flags, "writeable", True)
        ):
            raise InputError("f is changed in place, so it must be a writable array of floats")
        remaining = on_host(load).ravel() - K @ prescribed.values
        held = hold(K, prescribed.is_held) * prescribed.values
        result = np.where(prescribed.is_held, held, remaining).reshape(load.shape)
        load[...] = like_inputs(result, [load])
        backend.wait()


def reaction(K: BlockMatrix, u: Any, f: Any, where: Where) -> NDArray[np.float64]:
    """The total force that the supports at `where` exert. `K` and `f` are without constraints."""
    with K.pattern.backend.active():
        internal = on_host(K @ checked_vector(K, u, "u").ravel())
    forces = (internal - on_host(checked_vector(K, f, "f")).ravel()).reshape(-1, K.components)
    return forces[np.unique(selected_nodes(K.mesh, where))].sum(axis=0)


def checked_vector(K: BlockMatrix, values: Any, name: str) -> Array:
    """A finite vector for `K`, flat or with a row for each node, left where it lies."""
    vector = real_array(values, name)
    if vector.shape not in ((K.shape[0],), (K.pattern.n_nodes, K.components)):
        raise InputError(f"{name} must have shape ({K.shape[0]},), not {vector.shape}")
    if not np.isfinite(vector).all():
        raise InputError(f"{name} must be finite")
    return vector


def hold(K: BlockMatrix, is_held: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Uncouple the held degrees of freedom, and return the diagonal that results."""
    backend, diagonal = K.pattern.backend, K.diagonal().astype(np.float64)
    typical = K.dtype.type(abs(diagonal).mean() or 1.0)
    diagonal[is_held & (diagonal <= 0)] = typical
    arrays = K.indices, backend.asarray(is_held, np.uint8), backend.asarray(diagonal, np.float64)
    backend.for_each_block(_block_holder(K.components), K.pattern, *arrays, K.data)
    backend.wait()
    return diagonal


@kernel_factory
def _block_holder(components: int) -> Callable[..., None]:
    @portable
    def hold_block(
        node: int, block: int, indices: Array, is_held: Array, diagonal: Array, values: Array
    ) -> None:
        for r in range(components):
            for c in range(components):
                row, column = node * components + r, indices[block] * components + c
                if is_held[row] or is_held[column]:
                    at = (block * components + r) * components + c
                    values[at] = diagonal[row] if row == column else 0.0

    return hold_block
