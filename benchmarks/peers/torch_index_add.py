"""PyTorch's `index_add_` with a cached map, on given element matrices."""

from typing import Any

import cupy
import torch

from . import Peer
from .triplets import block_numbers


def prepare(points: Any, cells: Any, Ke: Any) -> Peer:
    blocks, count = block_numbers(cupy.asarray(cells))
    within_block = cupy.arange(9, dtype=blocks.dtype).reshape(3, 1, 3)
    places = torch.from_dlpack((9 * blocks[:, :, None, :, None] + within_block).ravel())
    terms = torch.from_dlpack(Ke.ravel())
    values = terms.new_empty(9 * count)
    return Peer(lambda: values.zero_().index_add_(0, places, terms))
