"""Calling a form with symbols, to learn what it calculates."""

import math
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..errors import FemAssemblyError, InputError
from .base import Form, Sample, Shape
from .coefficients import Layout
from .symbols import Level, Symbol, Value, apply, is_number


class Check(NamedTuple):
    """What must hold at every quadrature point, and the error if it does not."""

    condition: Value
    complaint: str
    error: type[FemAssemblyError] = InputError


class Trace(NamedTuple):
    """A form's result, entry by entry, in terms of its inputs."""

    outputs: list[Value]
    components: int
    rank: int  # how many shape functions it takes
    checks: list[Check]


def trace(form: Form, method: str, layouts: tuple[Layout, ...]) -> Trace:
    """Trace `form.block`, `form.force`, or a method that takes no shape function.

    The inputs read `numbers`, which holds the uniform coefficients one after another, and `arrays`,
    which holds the coordinates and then each coefficient that varies.
    """
    coefficients: dict[str, Any] = {}
    checks = []
    n_numbers, n_arrays = 0, 1
    for name, varies_by, shape in layouts:
        size = math.prod(shape)
        if varies_by == "nothing":
            texts = [f"numbers[{n_numbers + i}]" for i in range(size)]
            coefficients[name] = _array([Symbol(text, Level.UNIFORM) for text in texts], shape)
            n_numbers += size
            continue
        if varies_by == "element":
            texts = [f"arrays[{n_arrays}][element * {size} + {i}]" for i in range(size)]
            value = read = _array([Symbol(text, Level.ELEMENT) for text in texts], shape)
        else:
            value = _nodal_field(n_arrays, shape)
            read = value.value
        n_arrays += 1
        coefficients[name] = value
        checks.append(Check(all_finite(list(np.ravel(read))), f"{name} must be finite"))
        for limit in form.limits.get(name, ()):
            checks.append(Check(limit.holds(value), f"{name} {limit.complaint}", limit.error))

    test, trial = _shape_function("test", (1, 0)), _shape_function("trial", (0, 1))
    functions = {"block": [test, trial], "force": [test]}.get(method, [])
    position = _nodal_field(0, (3,)).value
    result = _called(form, getattr(form, method), *functions, position, **coefficients)
    return Trace(*_outputs(form, result, len(functions)), len(functions), checks)


def all_finite(values: list[Any]) -> Value:
    condition: Any = True
    for value in values:
        condition = condition & (abs(value) < math.inf)
    return condition


def _called(form: Form, function: Callable[..., Any], /, *inputs: Any, **named: Any) -> Any:
    try:
        return function(*inputs, **named)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f", line {own[-1].lineno} (`{own[-1].line}`)" if own else ""
        raise InputError(f"in the form {form.name}{place}: {error}") from error


def _outputs(form: Form, result: Any, rank: int) -> tuple[list[Value], int]:
    """The entries of a result that has an axis for each of its `rank` shape functions."""
    array = np.array(result, dtype=object)
    components = len(array) if array.ndim else 1
    if rank and array.ndim and array.shape != (components,) * rank:
        kind = "square array" if rank == 2 else "vector"
        raise InputError(f"{form.name} must return a number or a {kind}, not shape {array.shape}")
    try:
        outputs = [apply("multiply", 1.0, entry) for entry in array.flat]
    except TypeError:
        raise InputError(f"{form.name} must return real numbers, not {result!r}") from None
    degree = (int(rank > 0), int(rank > 1))
    if any(getattr(v, "degree", (0, 0)) != degree and not is_number(v, 0) for v in outputs):
        raise InputError(
            f"in the form {form.name}: each term must have one factor from `test` and one from "
            "`trial`"
        )
    return outputs, components


def _shape_function(name: str, degree: tuple[int, int]) -> Sample:
    value, *gradient = (Symbol(f"{name}[{i}]", Level.PAIR, degree=degree) for i in range(4))
    return Sample(value, _array(gradient, (3,)))


def _nodal_field(array: int, shape: Shape) -> Sample:
    size = math.prod(shape)
    values, gradients = [], []
    for component in range(size):
        arguments = f"arrays[{array}], {size}, {component}, site"
        values.append(Symbol(f"field_value({arguments})", Level.POINT))
        gradient = Symbol(f"field_gradient({arguments})", Level.POINT)
        gradients += [Symbol(f"{{}}[{axis}]", Level.POINT, (gradient,)) for axis in range(3)]
    return Sample(_array(values, shape), _array(gradients, (*shape, 3)))


def _array(symbols: list[Symbol], shape: Shape) -> Any:
    return np.array(symbols, dtype=object).reshape(shape)[()]
