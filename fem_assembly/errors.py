"""The package's exceptions."""

import numpy as np
from numpy.typing import ArrayLike


class FemAssemblyError(Exception):
    """The base of every error that this package raises on purpose."""


class MeshError(FemAssemblyError, ValueError):
    """A mesh, or the file that holds it, cannot be used."""


class InputError(FemAssemblyError, ValueError):
    """A coefficient, array, form or option cannot be used."""


class DeviceError(FemAssemblyError):
    """The GPU is missing, unusable or out of memory."""


class SolveError(FemAssemblyError):
    """A system has no solution that can be trusted."""


def numbered(noun: str, numbers: ArrayLike, most: int = 8) -> str:
    """Name culprits in a message: "element 3", or "elements 3, 7 and 20 more"."""
    values = np.atleast_1d(numbers)
    listed = ", ".join(str(value) for value in values[:most])
    rest = f" and {len(values) - most} more" if len(values) > most else ""
    return f"{noun}{'s' if len(values) > 1 else ''} {listed}{rest}"
