"""Mass, and heat capacity."""

import numbers
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError
from .base import BuiltInForm, Sample
from .coefficients import Coefficient
from .tensors import NOT_NEGATIVE


@dataclass(eq=False)
class Mass(BuiltInForm):
    """The mass matrix for a field with `components` unknowns at each node.

    `lumped` keeps the diagonal of each element matrix and scales it to the element's mass, which
    gives positive entries on quadratic elements too.
    """

    density: Coefficient
    components: int = 3
    lumped: bool = False

    shapes: ClassVar = {"density": ((),)}
    limits: ClassVar = {"density": (NOT_NEGATIVE,)}

    def __post_init__(self) -> None:
        if not isinstance(self.components, numbers.Integral) or self.components < 1:
            raise InputError(f"components must be a positive integer, not {self.components!r}")
        super().__post_init__()

    @property
    def identity(self) -> object:
        return type(self), self.components

    def block(self, test: Sample, trial: Sample, x: Any, density: Any) -> Any:
        return density * (test.value * trial.value) * np.eye(self.components)
