"""The slow, plain way to the same matrices: NumPy element matrices and a SciPy COO sum.

It shares the elements' shape functions and quadrature rules with the kernels, and none of their
arithmetic, so that agreement between the two means something.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .arrays import Floats, index_type, real_array
from .backends import select_backend
from .elements import ELEMENTS, Element
from .forms import AnisotropicElasticity, Diffusion, Elasticity, Form, Mass, NeoHookean, Nodal
from .forms.base import Sample
from .forms.coefficients import layout_of, values_by_region
from .forms.program import write_program
from .forms.tracing import trace
from .integration.given import arrays_by_type
from .mesh import Mesh
from .regions import RegionExpander

_CHUNK = 2048  # elements at a time, so that the temporaries stay in cache
_STRAINS = [(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)]


def assemble_coo(mesh: Mesh, form_or_Ke: Any) -> Any:
    """The matrix as a SciPy CSR array, summed from (row, column, value) triplets."""
    import scipy.sparse

    given = element_matrices(mesh, form_or_Ke) if isinstance(form_or_Ke, Form) else form_or_Ke
    arrays, components = arrays_by_type(mesh, given, rank=2)
    size, total = components * mesh.n_nodes, None
    for cells, Ke in zip(mesh.cells.values(), arrays, strict=True):
        dofs = (
            np.arange(size, dtype=index_type(size))
            .reshape(-1, components)[cells]
            .reshape(len(cells), -1)
        )
        rows, columns = np.repeat(dofs, dofs.shape[1], axis=1), np.tile(dofs, dofs.shape[1])
        triplets = _on_host(Ke).ravel(), (rows.ravel(), columns.ravel())
        part = scipy.sparse.coo_array(triplets, shape=(size, size)).tocsr()
        total = part if total is None else total + part
    return total


def element_matrices(mesh: Mesh, form: Form) -> dict[str, Floats]:
    """For each cell type, the element matrices, shaped (elements, n k, n k)."""
    coefficients, layouts = {}, []
    for name, shapes in form.shapes.items():
        value = getattr(form, name)
        if isinstance(value, Mapping):
            by_region = values_by_region(form, name, value)
            value = RegionExpander(select_backend("cpu"), mesh).expand(name, list(value), by_region)
        array = _on_host(real_array(value, name))
        layouts.append(layout := layout_of(form, name, array, mesh.n_elements, mesh.n_nodes))
        if isinstance(shapes, Nodal):
            coefficients[name] = array.reshape(mesh.n_nodes, *layout.shape)
        else:
            coefficients[name] = np.broadcast_to(array, (mesh.n_elements, *layout.shape))
    # Which of an element's two rules applies is part of a form's definition.
    program = write_program(trace(form, "block", tuple(layouts)))
    matrices, first = {}, 0
    for name, cells in mesh.cells.items():
        side = cells.shape[1] * program.components
        matrices[name] = np.empty((len(cells), side, side))
        for chunk in _chunks(len(cells)):
            nodes = cells[chunk]
            at = _Quadrature(ELEMENTS[name], mesh.points[nodes], program.of_gradients_alone)
            values = {
                key: at.sample(value[nodes])
                if isinstance(form.shapes[key], Nodal)
                else value[first:][chunk]
                for key, value in coefficients.items()
            }
            integrate = _INTEGRATORS.get(type(form), _users_form)
            matrices[name][chunk] = integrate(form, at, **values).reshape(-1, side, side)
        first += len(cells)
    return matrices


class _Quadrature:
    """The quadrature points of some elements. Axes run over element, point, node, then x, y, z."""

    def __init__(self, element: Element, nodes: Floats, of_gradients_alone: bool) -> None:
        points, weights = element.stiffness_rule if of_gradients_alone else element.mass_rule
        self.values, slopes = element.values(points), element.gradients(points)
        jacobians = slopes.transpose(0, 2, 1) @ (nodes - nodes[:, :1])[:, None]
        self.gradients = slopes @ np.linalg.inv(jacobians).swapaxes(-1, -2)
        self.volumes = weights * abs(np.linalg.det(jacobians))
        self.positions = self.values @ nodes

    def sample(self, at_nodes: Floats) -> Sample:
        values = np.einsum("qa,ea...->eq...", self.values, at_nodes)
        return Sample(values, np.einsum("eqaj,ea...->eq...j", self.gradients, at_nodes))

    def integrate(self, B: Floats, D: Floats) -> Floats:
        """The integral of `B^T D B`."""
        weighted = (D @ B * self.volumes[:, :, None, None]).reshape(len(B), -1, B.shape[-1])
        return B.reshape(weighted.shape).swapaxes(1, 2) @ weighted


def _elasticity(form: Form, at: _Quadrature, E: Floats, nu: Floats) -> Floats:
    D = np.zeros((len(E), 6, 6))
    D[:, :3, :3] = nu[:, None, None]
    for i in range(3):
        D[:, i, i], D[:, i + 3, i + 3] = 1 - nu, 0.5 - nu
    return _anisotropic(form, at, D * (E / ((1 + nu) * (1 - 2 * nu)))[:, None, None])


def _anisotropic(form: Form, at: _Quadrature, C: Floats) -> Floats:
    elements, points, nodes, _ = at.gradients.shape
    B = np.zeros((elements, points, 6, nodes, 3))
    for strain, (i, j) in enumerate(_STRAINS):
        B[:, :, strain, :, i], B[:, :, strain, :, j] = at.gradients[..., j], at.gradients[..., i]
    return at.integrate(B.reshape(elements, points, 6, -1), C[:, None])


def _diffusion(form: Form, at: _Quadrature, conductivity: Floats) -> Floats:
    tensor = conductivity if conductivity.ndim == 3 else conductivity[:, None, None] * np.eye(3)
    return at.integrate(at.gradients.swapaxes(-1, -2), tensor[:, None])


def _mass(form: Mass, at: _Quadrature, density: Floats) -> Floats:
    unit = np.einsum("eq,qa,qb->eab", at.volumes, at.values, at.values, optimize=True)
    if form.lumped:
        unit *= np.eye(unit.shape[1])
        unit *= (at.volumes.sum(axis=1) / unit.sum(axis=(1, 2)))[:, None, None]
    return np.einsum("e,eab,ij->eaibj", density, unit, np.eye(form.components))


def _neo_hookean(
    form: Form, at: _Quadrature, E: Floats, nu: Floats, displacement: Sample
) -> Floats:
    """The derivative of the first Piola stress, between two displacement gradients."""
    lam, mu = (E * nu / ((1 + nu) * (1 - 2 * nu)))[:, None], (E / (2 * (1 + nu)))[:, None]
    F = np.eye(3) + displacement.grad
    inverse, softened = np.linalg.inv(F), mu - lam * np.log(np.linalg.det(F))
    tangent = (
        np.einsum("eq,eqji,eqlk->eqijkl", lam, inverse, inverse)
        + np.einsum("eq,eqli,eqjk->eqijkl", softened, inverse, inverse)
        + np.einsum("eq,ik,jl->eqijkl", mu, np.eye(3), np.eye(3))
    )
    B = np.einsum("ik,eqaj->eqijak", np.eye(3), at.gradients)
    return at.integrate(B.reshape(*F.shape[:2], 9, -1), tangent.reshape(*F.shape[:2], 9, 9))


def _users_form(form: Any, at: _Quadrature, /, **coefficients: Any) -> Floats:
    """Call the function on plain numbers. It is linear, so four unit samples a side define it."""
    units = [Sample(unit[0], unit[1:]) for unit in np.eye(4)]

    def response(e: int, q: int) -> list[list[Any]]:
        here = {
            name: Sample(value.value[e, q], value.grad[e, q])
            if isinstance(value, Sample)
            else value[e]
            for name, value in coefficients.items()
        }
        x = at.positions[e, q]
        return [[np.atleast_2d(form.block(a, b, x, **here)) for b in units] for a in units]

    elements, points = at.volumes.shape
    D = np.array([[response(e, q) for q in range(points)] for e in range(elements)], dtype=float)
    values = np.broadcast_to(at.values[..., None], (*at.gradients.shape[:3], 1))
    B = np.concatenate([values, at.gradients], axis=-1)
    return np.einsum("eq,eqas,eqstij,eqbt->eaibj", at.volumes, B, D, B, optimize=True)


_INTEGRATORS: dict[type, Any] = {
    Elasticity: _elasticity,
    AnisotropicElasticity: _anisotropic,
    Diffusion: _diffusion,
    Mass: _mass,
    NeoHookean: _neo_hookean,
}


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK))


def _on_host(array: Any) -> Floats:
    return select_backend("cpu").asarray(array, np.float64)
