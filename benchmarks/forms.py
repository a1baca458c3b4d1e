"""Re-assembly of every element and form, in milliseconds."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

import fem_assembly as fa
from fem_assembly.elements import ELEMENTS, HEXAHEDRON
from fem_assembly.mesh.edges import edge_keys

from . import workloads
from .measure import Row, milliseconds
from .peers import LAM, MU

_CUBE = np.vstack([HEXAHEDRON.nodes + 1, [1, 1, 1]]).astype(int)  # its corners, then its centre
_FILLINGS = {
    4: [np.cumsum([(0, 0, 0), *steps], axis=0) for steps in permutations(2 * np.eye(3, dtype=int))],
    8: [_CUBE[:8]],
    6: _CUBE[[[0, 1, 2, 4, 5, 6], [0, 2, 3, 4, 6, 7]]],
    5: _CUBE[[[*face, 8] for face in HEXAHEDRON.face_corners]],
}


@fa.form
def users_elasticity(test: Any, trial: Any, x: Any, E: Any) -> Any:
    a, b = test.grad, trial.grad
    return E * LAM * np.outer(a, b) + E * MU * (np.outer(b, a) + a @ b * np.eye(3))


def cube_of(name: str, n: int) -> fa.Mesh:
    """A cube of n^3 cells, each filled with one kind of element."""
    element, shape = ELEMENTS[name], (2 * n + 1,) * 3
    origins = 2 * np.indices((n, n, n)).reshape(3, -1).T
    places = origins[:, None, None] + np.array(_FILLINGS[len(element.corners)])
    used, cells = np.unique(np.ravel_multi_index(places.T, shape).T, return_inverse=True)
    points = np.column_stack(np.unravel_index(used, shape)) / (2 * n)
    cells = cells.reshape(-1, len(element.corners))
    if element.split_edges:
        edges, middles = np.unique(edge_keys(cells, element.split_edges), return_inverse=True)
        cells = np.hstack([cells, len(points) + middles.reshape(len(cells), -1)])
        points = np.vstack([points, (points[edges >> 32] + points[edges & 0xFFFFFFFF]) / 2])
    return fa.Mesh(points, {name: cells})


def forms(device: str) -> Iterator[Row]:
    for name, element in ELEMENTS.items():
        side = (24 if element.split_edges else 48) * (1 if device == "cpu" else 2)
        mesh = cube_of(name, side)
        assembler = fa.Assembler(mesh, device)
        E, u = map(assembler.to_device, (workloads.moduli(mesh), 0.1 * np.sin(mesh.points)))
        cases = {
            "Elasticity": fa.Elasticity(E, 0.3),
            "a user's elasticity": users_elasticity(E),
            "Anisotropic": fa.AnisotropicElasticity(np.eye(6) + 0.5),
            "NeoHookean": fa.NeoHookean(E, 0.3, u),
            "Mass": fa.Mass(E),
            "lumped": fa.Mass(E, lumped=True),
            "Diffusion": fa.Diffusion(E),
        }
        times = {}
        for label, form in cases.items():
            K = assembler.matrix(form)
            times[label] = milliseconds(partial(assembler.matrix, form, out=K), 0.1)
        pairs = mesh.n_elements * element.n_nodes**2
        size = {"elements": mesh.n_elements, "M blocks": len(K.indices) / 1e6}
        work = {"M pairs x points": pairs * len(element.stiffness_rule.weights) / 1e6}
        yield {"element": name} | size | work | times
