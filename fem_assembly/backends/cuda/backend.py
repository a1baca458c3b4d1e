"""Which CUDA kernel does each job. A subclass supplies the memory and the launches."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from ...arrays import Array
from ...compilation import kernel_factory, portable
from ...connectivity import Connectivity
from ...forms.program import Program
from ...pattern import Pattern
from ...topology import CellBlock
from ..interface import Backend, BlockSource, Target
from . import product, staged, star_tables, stars, tables, textbook
from .compiler import cuda
from .indexing import u32

_THREADS = 128


class CudaBackend(Backend):
    name = "cuda"
    outruns_the_host = True
    sums_in_registers = 45

    @abstractmethod
    def launch(self, kernel: Callable[..., None], blocks: int, threads: int, *args: Any) -> None:
        """Queue `kernel` under `cuda.jit`."""

    @abstractmethod
    def stable_order(self, keys: Array) -> Array:
        """The places of `keys` in ascending order, with ties as they stand."""

    def frozen(self, array: Array) -> Array:
        return array

    def copy(self, source: Array, destination: Array) -> None:
        self.xp.copyto(destination, source)
        self.wait()

    def for_each(self, body: Callable[..., None], count: int, *arguments: Any) -> None:
        self.launch(_thread_for_each(body), -(-count // _THREADS), _THREADS, count, arguments)

    def for_each_block(self, body: Callable[..., None], pattern: Pattern, *args: Any) -> None:
        lane_bits = max(4, pattern.longest_row.bit_length() - 5)  # at most 32 blocks for a thread
        self.for_each(
            _along_row(body), pattern.n_nodes << lane_bits, lane_bits, pattern.indptr, args
        )

    def corners_by_node(self, nodes: Array, n_nodes: int) -> tuple[Array, Array]:
        return tables.corners_by_node(self, nodes, n_nodes)

    def neighbours(self, cells: Array, connectivity: Connectivity) -> tuple[Array, Array]:
        return tables.neighbours(self, cells, connectivity)

    def sum_blocks(
        self, cells: CellBlock, source: BlockSource, data: Any, target: Target, plainly: bool
    ) -> None:
        (textbook if plainly else staged).sum_blocks(self, cells, source, data, target)

    def can_sum_stars(self, cells: CellBlock, program: Program) -> bool:
        return (
            program.size <= stars.LARGEST_BLOCK and cells.table(star_tables.tables_of) is not None
        )

    def sum_stars(
        self, cells: CellBlock, program: Program, points: Array, data: Any, target: Target
    ) -> None:
        stars.sum_stars(self, cells, program, points, data, target)

    def multiply(self, pattern: Pattern, blocks: Array, x: Array, add: Array, y: Array) -> None:
        product.multiply(self, pattern, blocks, x, add, y)


@kernel_factory
def _thread_for_each(body: Callable[..., None]) -> Callable[..., None]:
    def for_each(count: int, arguments: tuple[Any, ...]) -> None:
        index = u32(cuda.blockIdx.x) * _THREADS + u32(cuda.threadIdx.x)
        if index < count:
            body(index, *arguments)

    return for_each


@kernel_factory
def _along_row(body: Callable[..., None]) -> Callable[..., None]:
    @portable
    def along_row(index: int, lane_bits: int, indptr: Array, arguments: tuple[Any, ...]) -> None:
        row, lanes = index >> lane_bits, 1 << lane_bits
        block = indptr[row] + (index & (lanes - 1))
        while block < indptr[row + 1]:
            body(row, block, *arguments)
            block += lanes

    return along_row
