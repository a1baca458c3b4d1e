"""What a form is, and the decorator that makes one from a function."""

import functools
import inspect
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
        """Equal for forms that calculate alike. None where that cannot be known."""
        return None


class BuiltInForm(Form):
    """A form whose calculation depends on nothing but its coefficients."""

    @property
    def identity(self) -> object:
        return type(self)


def form(function: Callable[..., Any] | None = None, /, **shapes: Shape | Nodal) -> Any:
    """Make a form from `function(test, trial, x, *coefficients)`, which returns one block.

    `test` and `trial` have a `value` and a `grad`, and `x` is the position. The block is a number
    or a square array. A coefficient is a number in each element unless `shapes` gives its shape:
    `@form(velocity=(3,))`, or `@form(velocity=Nodal((3,)))` for a field given at the nodes.
    Call the result with the coefficients' values, and pass that to `Assembler.matrix`.
    """
    if function is None:
        return functools.partial(form, **shapes)
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < 3 or any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        raise InputError(f"{function.__name__} must take test, trial, x and named coefficients")
    signature = inspect.Signature(parameters[3:])
    if unknown := shapes.keys() - signature.parameters.keys():
        raise InputError(f"{function.__name__} has no coefficient {', '.join(sorted(unknown))}")
    if taken := signature.parameters.keys() & {*dir(Form), "block", "force"}:
        raise InputError(f"a coefficient cannot be called {', '.join(sorted(taken))}")

    def __init__(self: Form, *values: Any, **named: Any) -> None:
        try:
            bound = signature.bind(*values, **named)
        except TypeError as error:
            raise InputError(f"{self.name}: {error}") from None
        bound.apply_defaults()
        vars(self).update(bound.arguments)
        self.__post_init__()

    declared = {name: shapes.get(name, ()) for name in signature.parameters}
    members = {
        "__init__": __init__,
        "__doc__": function.__doc__,
        "__module__": function.__module__,
        "block": staticmethod(function),
        "shapes": {n: s if isinstance(s, Nodal) else (tuple(s),) for n, s in declared.items()},
    }
    return type(function.__name__, (Form,), members)
