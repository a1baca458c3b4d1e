"""Large-strain elasticity."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..errors import MeshError
from .base import BuiltInForm, Limit, Nodal, Sample
from .coefficients import Coefficient
from .elasticity import ISOTROPIC_LIMITS, lame_constants
from .tensors import cofactors, determinant

_KEEPS_ORIENTATION = Limit(
    lambda displacement: determinant(np.eye(3) + displacement.grad) > 0,
    "turns the material inside out",
    MeshError,
)


@dataclass(eq=False)
class NeoHookean(BuiltInForm):
    """A compressible neo-Hookean solid at a `displacement`, shaped (n_nodes, 3) or flat.

    Its energy density is `mu/2 (F:F - 3) - mu ln J + lambda/2 (ln J)^2`. The matrix is the tangent
    and the vector is the internal force, both over the undeformed mesh.
    """

    E: Coefficient
    nu: Coefficient
    displacement: Any

    shapes: ClassVar = {"E": ((),), "nu": ((),), "displacement": Nodal((3,))}
    limits: ClassVar = ISOTROPIC_LIMITS | {"displacement": (_KEEPS_ORIENTATION,)}

    @staticmethod
    def block(test: Sample, trial: Sample, x: Any, E: Any, nu: Any, displacement: Sample) -> Any:
        lam, mu = lame_constants(nu)
        _, inverse_transpose, log_volume = _deformation(displacement)
        a, b = inverse_transpose @ test.grad, inverse_transpose @ trial.grad
        material = np.outer(lam * a, b) + np.outer(b, (mu - lam * log_volume) * a)
        return E * (material + mu * (test.grad @ trial.grad) * np.eye(3))

    @staticmethod
    def force(test: Sample, x: Any, E: Any, nu: Any, displacement: Sample) -> Any:
        return E * (_first_piola(nu, displacement) @ test.grad)

    @staticmethod
    def stress_and_energy(E: Any, nu: Any, displacement: Sample) -> tuple[Any, Any]:
        """The Cauchy stress, and the energy for each unit of undeformed volume."""
        lam, mu = lame_constants(nu)
        F, _, log_volume = _deformation(displacement)
        energy = mu * (np.sum(F * F) - 3) / 2 - mu * log_volume + lam * log_volume**2 / 2
        return E / determinant(F) * (_first_piola(nu, displacement) @ F.T), E * energy


def _first_piola(nu: Any, displacement: Sample) -> Any:
    lam, mu = lame_constants(nu)
    F, inverse_transpose, log_volume = _deformation(displacement)
    return mu * (F - inverse_transpose) + lam * log_volume * inverse_transpose


def _deformation(displacement: Sample) -> tuple[Any, Any, Any]:
    """F, its inverse transpose, and ln J."""
    F = np.eye(3) + displacement.grad
    J = determinant(F)
    return F, cofactors(F) * (1 / J), np.log(J)
