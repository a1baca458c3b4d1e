"""What a back end provides, and what its summing kernels are handed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import DTypeLike, NDArray

from ..arrays import Array

if TYPE_CHECKING:
    from ..connectivity import Connectivity
    from ..forms.program import Program
    from ..pattern import Pattern
    from ..topology import CellBlock

# The flags of `Target.status`.
BAD_ELEMENT, NOT_FINITE = 0, 1


class Target(NamedTuple):
    """Where a kernel sums to.

    It writes nothing if `status[BAD_ELEMENT]` is set, and sets `status[NOT_FINITE]` if a sum is
    NaN or beyond `largest`. With `accumulate` it adds to `values` instead of replacing them.
    """

    values: Array
    status: Array
    largest: float
    accumulate: bool


class BlockSource(NamedTuple):
    """Where the blocks of the element matrices come from: a form, or the caller's array.

    `blocks(data, corner, b)` stands for the `span` blocks that couple a corner to the nodes from
    `b` on of the same element; they share much of their work. `entry(data, blocks, i, m)` is entry
    `m` of the `i`-th, which has `size` of them, row by row.
    """

    blocks: Callable[..., Any]
    entry: Callable[..., float]
    size: int
    span: int
    # `first_read(data, corner)` gives the array and the place of the `n_read` numbers it will need.
    first_read: Callable[..., tuple[Array, int]]
    n_read: int


class Backend(ABC):
    """Arrays and kernels on one device. Nothing outside this package asks which."""

    name: str
    xp: Any  # NumPy or CuPy
    outruns_the_host: bool  # whether work that stays on the host is the slow part
    sums_in_registers: int  # how many a thread should carry at once

    def __reduce__(self) -> tuple[Any, ...]:
        """A copied or unpickled matrix is on the same device, not on a copy of it."""
        from . import select_backend

        return select_backend, (self.name,)

    @abstractmethod
    def describe(self) -> str:
        """The hardware, in a few words."""

    @abstractmethod
    def wait(self) -> None:
        """Return when the device's queued work is done."""

    @abstractmethod
    def active(self) -> AbstractContextManager[Any]:
        """The context for any use of the device; it turns the device's failures into ours."""

    @abstractmethod
    def asarray(self, array: Array, dtype: DTypeLike, copy: bool = False) -> Array:
        """A contiguous array on this device, from one on the host or on a GPU."""

    @abstractmethod
    def to_host(self, array: Array, copy: bool = False) -> NDArray[Any]:
        """A NumPy array, once the device's queued work is done."""

    @abstractmethod
    def copy(self, source: Array, destination: Array) -> None:
        """Copy between contiguous arrays on this device, and wait until it is done."""

    @abstractmethod
    def frozen(self, array: Array) -> Array:
        """`array`, made read-only if the device's arrays can be."""

    @abstractmethod
    def for_each(self, body: Callable[..., None], count: int, *arguments: Any) -> None:
        """Run a portable `body(i, *arguments)` for each `i` below `count`, in parallel."""

    @abstractmethod
    def for_each_block(self, body: Callable[..., None], pattern: "Pattern", *args: Any) -> None:
        """Run a portable `body(row, block, *args)` for each block of the pattern, in parallel."""

    @abstractmethod
    def corners_by_node(self, nodes: Array, n_nodes: int) -> tuple[Array, Array]:
        """A stable sort of the flattened cells by node: `Connectivity.offsets` and `corners`."""

    @abstractmethod
    def neighbours(self, cells: Array, connectivity: "Connectivity") -> tuple[Array, Array]:
        """Each node and those that share an element with it: `Pattern.indptr` and `indices`."""

    @abstractmethod
    def sum_blocks(
        self, cells: "CellBlock", source: BlockSource, data: Any, target: Target, plainly: bool
    ) -> None:
        """Sum a source's blocks into the rows of their nodes, `plainly` by the textbook kernel."""

    @abstractmethod
    def can_sum_stars(self, cells: "CellBlock", program: "Program") -> bool:
        """Whether `sum_stars` takes these 4-node tetrahedra."""

    @abstractmethod
    def sum_stars(
        self, cells: "CellBlock", program: "Program", points: Array, data: Any, target: Target
    ) -> None:
        """Sum a form of gradients alone over 4-node tetrahedra. See `integration.stars`."""

    @abstractmethod
    def multiply(self, pattern: "Pattern", blocks: Array, x: Array, add: Array, y: Array) -> None:
        """`y = A x + add`, where `add` may be None or `y` itself."""
