"""Re-assembly of every element and form, in milliseconds."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import fem_assembly as fa
from fem_assembly.elements import ELEMENTS

from . import workloads
from .measure import Row, milliseconds
from .peers import LAM, MU


@fa.form
def users_elasticity(test: Any, trial: Any, x: Any, E: Any) -> Any:
    a, b = test.grad, trial.grad
    return E * LAM * np.outer(a, b) + E * MU * (np.outer(b, a) + a @ b * np.eye(3))


def forms(device: str) -> Iterator[Row]:
    for name, element in ELEMENTS.items():
        side = (24 if element.split_edges else 48) * (1 if device == "cpu" else 2)
        mesh = workloads.cube_of(name, side)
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
