"""A value that a caller gives for some places: one for all, or a function of the coordinates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import on_host, real_array
from ..errors import InputError


def values_at(
    positions: NDArray[np.float64], value: Any, shape: tuple[int, ...], name: str
) -> NDArray[np.float64]:
    """`value` or `value(positions)`, as a finite array with one entry of `shape` a position."""
    array = on_host(real_array(value(positions) if callable(value) else value, name))
    if array.shape not in (shape, (len(positions), *shape)):
        one = f"have shape {shape}" if shape else "be a number"
        raise InputError(
            f"{name} must {one}, or have such a row for each of the {len(positions)} positions; "
            f"its shape is {array.shape}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite")
    return np.broadcast_to(array.astype(np.float64), (len(positions), *shape))
