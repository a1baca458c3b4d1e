"""A form's coefficients: numbers, arrays, and dicts by region."""

import math
import numbers
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, is_on_gpu, on_host, real_array
from ..errors import InputError
from .base import Form, Nodal, Shape

Coefficient = Any  # a number, an array with one value an element, or a dict by region


class Layout(NamedTuple):
    """How a coefficient is given, which is all that compiled code needs to know of it."""

    name: str
    varies_by: Literal["nothing", "element", "node"]
    shape: Shape


def check_numbers(form: Form) -> None:
    """Refuse at once what needs no mesh to judge. Kernels check the arrays as they read them."""
    for name, shapes in form.shapes.items():
        value = getattr(form, name)
        if isinstance(shapes, Nodal) or is_on_gpu(value):
            continue
        if isinstance(value, Mapping):
            values_by_region(form, name, value)
        elif (array := real_array(value, name)).shape in shapes:
            single_value(form, name, array, name)


def single_value(form: Form, name: str, value: Any, label: str) -> NDArray[np.float64]:
    """One value of a coefficient, checked against the form's limits."""
    is_number, shapes = isinstance(value, numbers.Real), form.shapes[name]
    array = np.asarray(value if is_number else on_host(real_array(value, label)), np.float64)
    if isinstance(shapes, Nodal) or array.shape not in shapes:
        raise InputError(f"{label} must be {_one_value(form, name)}; its shape is {array.shape}")
    within_limits(form, name, array[()], label)
    return array


def within_limits(form: Form, name: str, value: Any, label: str) -> Any:
    """`value`, a float or an array, if it is finite and meets the form's conditions."""
    is_number = isinstance(value, float)
    if not (math.isfinite(value) if is_number else np.isfinite(value).all()):
        raise InputError(f"{label} must be finite")
    for limit in form.limits.get(name, ()):
        if not limit.holds(value):
            raise limit.error(
                f"{label} {limit.complaint}{f'; it is {value:g}' if is_number else ''}"
            )
    return value


def values_by_region(form: Form, name: str, given: Mapping[Any, Any]) -> NDArray[np.float64]:
    """The checked values of a dict, stacked in its order."""
    values = [single_value(form, name, value, f"{name}[{key!r}]") for key, value in given.items()]
    if not values:
        raise InputError(f"{name} is an empty dict")
    if len({value.shape for value in values}) > 1:
        values = [value * np.eye(3) if value.ndim == 0 else value for value in values]
    return np.stack(values)


def layout_of(form: Form, name: str, array: Array, n_elements: int, n_nodes: int) -> Layout:
    """Tell from an array's shape how it is meant."""
    shapes = form.shapes[name]
    if isinstance(shapes, Nodal):
        expected = (n_nodes, *shapes.shape)
        if array.shape in (expected, (math.prod(expected),)):
            return Layout(name, "node", shapes.shape)
        raise InputError(f"{name} must have shape {expected}, or be flat; it has {array.shape}")
    if array.shape in shapes:
        return Layout(name, "nothing", array.shape)
    if array.shape[:1] == (n_elements,) and array.shape[1:] in shapes:
        return Layout(name, "element", array.shape[1:])
    raise InputError(
        f"{name} must be {_one_value(form, name)}, one for each of the {n_elements} elements, "
        f"or a dict by region; its shape is {array.shape}"
    )


def _one_value(form: Form, name: str) -> str:
    shapes = form.shapes[name]
    options = (shapes.shape,) if isinstance(shapes, Nodal) else shapes
    return " or ".join(f"an array of shape {shape}" if shape else "a number" for shape in options)
