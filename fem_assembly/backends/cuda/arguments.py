"""Kernel arguments as bare pointers and numbers.

A launch with array objects spends about 100 microseconds describing them, which is longer than a
small mesh takes to assemble. A pointer also indexes with no stride and no test of the sign.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, types

from ...arrays import Array

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


def lowered(arguments: tuple[Any, ...], address: Callable[[Array], int]) -> tuple[Any, list[Any]]:
    """A hashable description of the arguments' types, and the values to launch with."""
    kinds: list[Any] = [type(arguments)]
    values = []
    for argument in arguments:
        if type(argument) in _SCALARS:
            kind, value = type(argument), argument
        elif isinstance(argument, tuple):
            kind, value = lowered(argument, address)
        else:
            kind, value = argument.dtype, address(argument)
        kinds.append(kind)
        values.append(value)
    return tuple(kinds), values


def signature_of(kinds: tuple[Any, ...]) -> tuple[Any, ...]:
    """Numba's types for the description that `lowered` gives."""
    return tuple(map(_numba_type, kinds[1:]))


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, np.dtype):
        return types.CPointer(types.uint32 if kind == np.int32 else from_dtype(kind))
    if isinstance(kind, tuple):
        return types.BaseTuple.from_types(signature_of(kind), kind[0])
    return _SCALARS[kind]
