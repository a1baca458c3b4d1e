"""NVIDIA Warp, in the fastest of its modes for each order. Quadratic edges must be straight."""

from typing import Any

import numpy as np
import warp as wp
from warp import fem

from . import LAM, MU, Peer, frobenius

DEVICE = "cuda:0"

wp.config.log_level = wp.LOG_ERROR
wp.config.enable_backward = False


@fem.integrand
def stiffness(  # noqa: ANN201, for Warp reads the annotations
    s: fem.Sample,
    u: fem.Field,
    v: fem.Field,
    E: wp.array(dtype=wp.float64),
    lam: wp.float64,
    two_mu: wp.float64,
):
    a, b = fem.D(u, s), fem.D(v, s)
    return E[s.element_index] * (two_mu * wp.ddot(a, b) + lam * wp.trace(a) * wp.trace(b))


def prepare(points: Any, cells: Any, E: Any) -> Peer:
    wp.set_device(DEVICE)
    if wp.get_device().is_cuda:
        wp.set_mempool_release_threshold(DEVICE, 1.0)
    order = 1 if cells.shape[1] == 4 else 2
    if order == 2:  # Warp adds the middle nodes itself; ours follow the corners
        cells = np.ascontiguousarray(cells[:, :4])
        points = points[: cells.max() + 1]
    geometry = fem.Tetmesh(wp.array(cells, dtype=wp.int32), wp.array(points, dtype=wp.vec3d))
    space = fem.make_polynomial_space(geometry, degree=order, dtype=wp.vec3d)
    domain = fem.Cells(geometry)
    options = {
        "fields": {
            "u": fem.make_trial(space, domain=domain),
            "v": fem.make_test(space, domain=domain),
        },
        "values": {"E": wp.array(E, dtype=wp.float64), "lam": LAM, "two_mu": 2 * MU},
        "quadrature": fem.RegularQuadrature(domain, order=2 * order - 2),
        "output_dtype": wp.float64,
        "assembly": "generic" if order == 1 else "dispatch",
        "bsr_options": {"construction": "mapped" if order == 1 else "mapped_atomic"},
    }

    def assemble() -> Any:
        options["output"] = matrix = fem.integrate(stiffness, **options)
        options["bsr_options"]["capacity"] = "reuse"
        return matrix

    return Peer(assemble, lambda matrix: frobenius(matrix.values.numpy()[: matrix.nnz_sync()]))
