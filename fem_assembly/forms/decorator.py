"""Making a form from the user's function."""

import functools
import inspect
import math
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ..errors import InputError
from .base import Form, Nodal, Shape


def form(function: Callable[..., Any] | None = None, /, **shapes: Shape | Nodal) -> Any:
    """Make a form from `function(test, trial, x, *coefficients)`, which returns one block.

    `test` and `trial` have a `value` and a `grad`, and `x` is the position. The block is a number
    or a square array. A coefficient is a number in each element unless `shapes` gives its shape:
    `@form(velocity=(3,))`, or `@form(velocity=Nodal((3,)))` for a field given at the nodes.
    Call the result with the coefficients' values, and pass that to `Assembler.matrix`.
    """
    if function is None:
        return functools.partial(form, **shapes)
    if not inspect.isfunction(function):
        raise InputError(f"a form is made from a plain function, not {function!r}")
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
    names = _names_in(function.__code__)
    members = {
        "__init__": __init__,
        "__doc__": function.__doc__,
        "__module__": function.__module__,
        "block": staticmethod(function),
        "identity": property(lambda self: _identity(self, function, names)),
        "shapes": {n: s if isinstance(s, Nodal) else (tuple(s),) for n, s in declared.items()},
    }
    return type(function.__name__, (Form,), members)


def _identity(form: Form, function: FunctionType, names: list[str]) -> object:
    """The form's type and the numbers that its function reads from outside itself.

    None if it reads anything else but NumPy and math, for that could change unseen.
    """
    outside = [function.__globals__[name] for name in names if name in function.__globals__]
    outside += [cell.cell_contents for cell in function.__closure__ or ()]
    numbers = tuple(value for value in outside if value is not np and value is not math)
    is_plain = all(isinstance(value, int | float) for value in numbers)
    return (type(form), numbers) if is_plain else None


def _names_in(code: CodeType) -> list[str]:
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for inner in nested for name in _names_in(inner))]
