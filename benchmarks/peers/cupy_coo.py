"""CuPy's COO to CSR conversion, on given element matrices."""

from typing import Any

import cupy
from cupyx.scipy.sparse import coo_matrix

from . import Peer
from .triplets import rows_and_columns


def prepare(points: Any, cells: Any, Ke: Any) -> Peer:
    places, shape = rows_and_columns(cupy.asarray(cells)), (points.size, points.size)
    return Peer(lambda: coo_matrix((Ke.ravel(), places), shape).tocsr().data)
