"""A form's program as functions, and the layout of the records that connect them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..arrays import Array
from ..compilation import kernel_factory, portable
from ..forms.program import Program
from .geometry import field_gradient, field_value


class Functions(NamedTuple):
    """See `forms.program`."""

    uniform_values: Callable[..., tuple[float, ...]]
    at_point: Callable[..., tuple[int, float]]
    accumulate: Callable[..., tuple[float, ...]]
    finish: Callable[..., tuple[float, ...]]


class Prepared(NamedTuple):
    """What the pass over the elements leaves for the summing kernels.

    `records` has a record for each quadrature point: its weight, the form's stored values, and the
    inverse Jacobian where the kernel needs it.
    """

    uniform: tuple[float, ...]
    records: Array
    shape_table: Array


def record_width(program: Program, for_stars: bool = False) -> int:
    return 1 + program.n_stored + (9 if program.uses_gradients and not for_stars else 0)


@kernel_factory
def functions_of(program: Program) -> Functions:
    namespace: dict[str, Any] = {
        "__name__": __name__,
        "math": math,
        "field_value": field_value,
        "field_gradient": field_gradient,
    }
    exec(program.text, namespace)
    return Functions(*(portable(namespace[name]) for name in Functions._fields))
