"""Loads on the volume. They are forms, so their coefficients may vary by element or by region."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ..forms.base import BuiltInForm, Sample
from ..forms.coefficients import Coefficient
from ..forms.tensors import NOT_NEGATIVE


@dataclass(eq=False)
class BodyForce(BuiltInForm):
    """A force on each unit of volume."""

    vector: Coefficient

    shapes: ClassVar = {"vector": ((3,),)}

    @staticmethod
    def force(test: Sample, x: Any, vector: Any) -> Any:
        return vector * test.value


@dataclass(eq=False)
class Gravity(BuiltInForm):
    """The body's weight under the acceleration `g`, a vector such as (0, 0, -9.81)."""

    density: Coefficient
    g: Coefficient

    shapes: ClassVar = {"density": ((),), "g": ((3,),)}
    limits: ClassVar = {"density": (NOT_NEGATIVE,)}

    @staticmethod
    def force(test: Sample, x: Any, density: Any, g: Any) -> Any:
        return density * (g * test.value)


@dataclass(eq=False)
class HeatSource(BuiltInForm):
    """Heat that each unit of volume gives off in unit time."""

    power: Coefficient

    shapes: ClassVar = {"power": ((),)}

    @staticmethod
    def force(test: Sample, x: Any, power: Any) -> Any:
        return power * test.value
