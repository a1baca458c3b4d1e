"""The CPU's matrix-vector product."""

from collections.abc import Callable

from ...arrays import Array
from ...compilation import kernel_factory


@kernel_factory
def product_kernel(components: int) -> Callable[..., None]:
    def multiply(
        start: int,
        stop: int,
        indptr: Array,
        indices: Array,
        blocks: Array,
        x: Array,
        adds: bool,
        addend: Array,
        y: Array,
    ) -> None:
        for node in range(max(start, 0), stop):
            for r in range(components):
                total = 0.0
                for block in range(indptr[node], indptr[node + 1]):
                    row, column = (block * components + r) * components, indices[block] * components
                    share = 0.0
                    for c in range(components):
                        share += blocks[row + c] * x[column + c]
                    total += share
                dof = node * components + r
                y[dof] = total + addend[dof] if adds else total

    return multiply
