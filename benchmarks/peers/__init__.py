"""Other assemblers, each at the best settings known for it.

A peer's `prepare(points, cells, E)` sets up from NumPy arrays and returns a `Peer`. Those that sum
given element matrices take them in place of `E`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

NU = 0.3
LAM, MU = NU / ((1 + NU) * (1 - 2 * NU)), 0.5 / (1 + NU)  # for E = 1

# The bracket's analysis, which a job's `analyse(path, output)` runs.
YOUNG, POISSON = {"steel": 210e9, "aluminium": 70e9}, {"steel": 0.3, "aluminium": 0.33}
DENSITY, PRESSURE, G = {"steel": 7850.0, "aluminium": 2700.0}, 1e5, (0.0, 0.0, -9.81)


def bracket_materials(mesh: Any) -> tuple[Any, Any, Any]:
    """Lame's constants and the density of each element."""
    E, nu, density = np.empty((3, mesh.n_elements))
    for key, elements in mesh.regions.items():
        E[elements], nu[elements], density[elements] = YOUNG[key], POISSON[key], DENSITY[key]
    return E * nu / ((1 + nu) * (1 - 2 * nu)), E / (2 + 2 * nu), density


def frobenius(values: Any) -> dict[str, float]:
    return {"frobenius": float((values**2).sum()) ** 0.5}


class Peer(NamedTuple):
    assemble: Callable[[], Any]
    # From what `assemble` returns to figures that no numbering changes.
    invariants: Callable[[Any], dict[str, float]] = frobenius
