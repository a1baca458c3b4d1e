"""Where each entry of each element matrix goes, for NumPy or CuPy arrays."""

from typing import Any

import numpy as np


def rows_and_columns(cells: Any) -> tuple[Any, Any]:
    dofs = np.stack([3 * cells, 3 * cells + 1, 3 * cells + 2], axis=-1).reshape(len(cells), -1)
    return dofs.repeat(dofs.shape[1], axis=1).ravel(), np.tile(dofs, dofs.shape[1]).ravel()


def block_numbers(cells: Any) -> tuple[Any, int]:
    """The BSR block of each pair of each element's nodes, and how many blocks there are."""
    pairs = cells[:, :, None].astype(np.int64) << 32 | cells[:, None]
    distinct, numbers = np.unique(pairs.ravel(), return_inverse=True)
    return numbers.astype(np.int32).reshape(pairs.shape), len(distinct)
