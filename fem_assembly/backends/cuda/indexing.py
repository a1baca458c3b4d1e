"""Cheap index arithmetic, and the shape of what kernels stage."""

import numpy as np

from ...compilation import portable


@portable
def unsigned(index: int) -> np.int64:
    """`index`, with the promise that it lies from 0 to 2^32 - 1.

    The compiler then drops the test for a negative index, and divides in 32 bits.
    """
    return np.int64(np.uint32(index))


def panel_width(size: int) -> int:
    """How many of a block's entries pass through shared memory at once: all nine of a 3x3."""
    return max(width for width in range(1, 10) if size % width == 0)
