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
    subtract: Callable[..., tuple[float, ...]]
    finish: Callable[..., tuple[float, ...]]


class Prepared(NamedTuple):
    """What the pass over the elements leaves for the summing kernels.

    `records` has a record for each quadrature point: its weight, the form's stored values, and the
    inverse Jacobian where the kernel needs it. An element's records are interleaved, so that
    neighbouring threads write neighbouring numbers: a record's fields lie `n_points` apart.
    """

    uniform: tuple[float, ...]
    records: Array
    shape_table: Array


def record_layout(program: Program, n_points: int, for_stars: bool = False) -> tuple[int, int]:
    """The length of a record, and the distance from one element's records to the next's.

    That distance is odd, so that a GPU's threads find different elements in different cache banks.
    """
    width = 1 + program.n_stored + (9 if program.uses_gradients and not for_stars else 0)
    return width, n_points * width | 1


def star_stride(program: Program) -> int:
    return record_layout(program, 1, for_stars=True)[1]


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
