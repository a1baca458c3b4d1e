"""What a material does under a displacement, as a form that is sampled and not summed."""

import itertools
from typing import Any

import numpy as np

from ..errors import InputError
from ..forms import Form, Mass, NeoHookean, Nodal
from ..forms.base import Sample
from ..forms.tensors import VOIGT_PAIRS

# Where `Assembler._sample` puts each value.
VOLUME, STRESS, ENERGY, MATERIAL = 0, slice(1, 7), 7, 8


class Response(Form):
    """The stress, the energy density, and a number that differs between materials."""

    def __init__(self, material: Any, displacement: Any) -> None:
        if (
            not isinstance(material, Form)
            or not hasattr(material, "block")
            or isinstance(material, Mass)
        ):
            raise InputError(f"{type(material).__name__} is not an elastic material")
        self._material = material
        vars(self).update({name: getattr(material, name) for name in material.shapes})
        shapes = {**material.shapes, "displacement": Nodal((3,))}
        vars(self).update(displacement=displacement, shapes=shapes, limits=material.limits)

    @property
    def name(self) -> str:
        return self._material.name

    @property
    def identity(self) -> object:
        return self._material.identity and (Response, self._material.identity)

    def values(self, x: Any, displacement: Sample, **coefficients: Any) -> list[Any]:
        if isinstance(self._material, NeoHookean):
            stress, energy = self._material.stress_and_energy(
                displacement=displacement, **coefficients
            )
        else:
            stress = self._linear_stress(x, displacement, coefficients)
            energy = np.sum(stress * displacement.grad) / 2
        constants = [np.ravel(c) for c in coefficients.values() if not isinstance(c, Sample)]
        material = sum(
            np.sqrt(weight) * np.log(abs(value) + 1e-300) * np.where(value < 0, 1.1, 1.0)
            for weight, value in enumerate(itertools.chain(*constants), start=2)
        )
        return [*(stress[pair] for pair in VOIGT_PAIRS), energy, material]

    def _linear_stress(self, x: Any, displacement: Sample, coefficients: dict[str, Any]) -> Any:
        """Column j is the form's force on a test function whose gradient is unit vector j."""
        stress = np.zeros((3, 3), dtype=object)
        for j, k in np.ndindex(3, 3):
            test, trial = Sample(0.0, np.eye(3)[j]), Sample(0.0, displacement.grad[k])
            block = np.asarray(self._material.block(test, trial, x, **coefficients))
            if block.shape != (3, 3):
                raise ValueError("it has no stress, since its blocks are not 3x3")
            stress[:, j] += block[:, k]
        return stress
