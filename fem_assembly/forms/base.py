"""What a form is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from ..errors import FemAssemblyError, InputError

Shape = tuple[int, ...]


class Sample(NamedTuple):
    """A shape function, or a nodal field, at a quadrature point.

    The last axis of `grad` runs over x, y and z.
    """

    value: Any
    grad: Any


@dataclass(frozen=True)
class Nodal:
    """Declares a coefficient that is given at the nodes, with this shape at each."""

    shape: Shape = ()


class Limit(NamedTuple):
    """A condition on a coefficient. `holds` is given numbers or symbols, so it cannot branch."""

    holds: Callable[[Any], Any]
    complaint: str
    error: type[FemAssemblyError] = InputError


class Form:
    """The physics at one quadrature point, with the coefficients to use.

    A subclass keeps each coefficient in an attribute, which is read at every assembly. It defines
    `block(test, trial, x, **coefficients)` to give a matrix, `force(test, x, **coefficients)` to
    give a vector, or both.
    """

    # The shapes that one value of each coefficient may have.
    shapes: ClassVar[Mapping[str, tuple[Shape, ...] | Nodal]] = {}
    limits: ClassVar[Mapping[str, tuple[Limit, ...]]] = {}

    def __post_init__(self) -> None:
        from .coefficients import check_numbers

        check_numbers(self)

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def identity(self) -> object:
        """Equal for forms that calculate alike. With None, the form is traced at every use."""
        return None


class BuiltInForm(Form):
    """A form whose calculation depends on nothing but its coefficients."""

    @property
    def identity(self) -> object:
        return type(self)
