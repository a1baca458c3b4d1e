"""Small-matrix algebra that works on symbols as well as on numbers."""

from typing import Any

import numpy as np

from .base import Limit

# The order xx, yy, zz, yz, xz, xy of stresses and strains, and the place of (i, j) in it.
VOIGT_PAIRS = [(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)]
VOIGT = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])

_ROUNDING = 1e-12


def cofactors(matrix: Any) -> Any:
    """The inverse transpose of a 3x3 matrix, times its determinant."""
    minors = [
        matrix[i - 2, j - 2] * matrix[i - 1, j - 1] - matrix[i - 2, j - 1] * matrix[i - 1, j - 2]
        for i in range(3)
        for j in range(3)
    ]
    return np.array(minors).reshape(3, 3)


def determinant(matrix: Any) -> Any:
    return matrix[0] @ cofactors(matrix)[0]


def _is_symmetric(matrix: Any) -> Any:
    return np.sum(abs(matrix - matrix.T)) <= _ROUNDING * np.sum(abs(matrix))


def _is_semidefinite(value: Any) -> Any:
    """Whether elimination finds every pivot of the symmetric part positive, within rounding."""
    if np.ndim(value) == 0:
        return value >= 0
    slack = _ROUNDING * np.sum(abs(np.diagonal(value))) + 1e-100
    rest = value + value.T + slack * np.eye(len(value))
    holds: Any = True
    while len(rest):
        holds = holds & (rest[0, 0] > 0)
        rest = rest[1:, 1:] - np.outer(rest[1:, 0] / np.maximum(rest[0, 0], slack / 2), rest[0, 1:])
    return holds


NOT_NEGATIVE = Limit(lambda value: value >= 0, "must not be negative")
SYMMETRIC = Limit(_is_symmetric, "must be symmetric")
SEMIDEFINITE = Limit(_is_semidefinite, "must not be negative in any direction")
