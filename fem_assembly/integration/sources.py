"""The sources of blocks that the summing kernels draw on. See `BlockSource`."""

from collections.abc import Callable
from typing import Any

from ..arrays import Array
from ..backends.interface import BlockSource
from ..compilation import kernel_factory, portable
from ..forms.program import Program
from .compiled import Prepared, functions_of, record_width
from .geometry import combined, vector_at

Sample = tuple[float, float, float, float]  # a shape function's value and gradient


@kernel_factory
def given_blocks(n_nodes: int, components: int, rank: int) -> BlockSource:
    """Blocks of the caller's element matrices (rank 2) or element vectors (rank 1)."""
    columns = components if rank == 2 else 1
    row_length = n_nodes * components if rank == 2 else 1

    @portable
    def first_entry(values: Array, corner: int, b: int) -> int:
        return corner * components * row_length + b * columns

    @portable
    def entry(values: Array, first: int, m: int) -> float:
        return values[first + m // columns * row_length + m % columns]

    return BlockSource(first_entry, entry, components * columns)


@kernel_factory
def integrated_blocks(program: Program, n_nodes: int, n_points: int) -> BlockSource:
    """Blocks of a form, integrated when they are asked for."""
    _, _, accumulate, finish = functions_of(program)
    sample = _sampler(program, n_nodes)
    width, zeros = record_width(program), (0.0,) * program.n_sums

    @portable
    def integrate(prepared: Prepared, corner: int, b: int) -> tuple[float, ...]:
        element, a = corner // n_nodes, corner % n_nodes
        sums = zeros
        for q in range(n_points):
            at = (element * n_points + q) * width
            test = sample(prepared, at, q, a, prepared.records[at])
            trial = sample(prepared, at, q, b, 1.0)
            sums = accumulate(sums, prepared.uniform, prepared.records, at + 1, test, trial)
        return finish(sums, prepared.uniform)

    return BlockSource(integrate, _entry_of_tuple(), program.size)


@kernel_factory
def lumped_blocks(program: Program, n_nodes: int, n_points: int) -> BlockSource:
    """Blocks of a mass matrix cut down to its diagonal, which is scaled to the element's mass."""
    finish = functions_of(program).finish

    @portable
    def lump(prepared: Prepared, corner: int, b: int) -> tuple[float, ...]:
        share = 0.0
        if corner % n_nodes == b:
            mass = trace = 0.0
            for q in range(n_points):
                weight = prepared.records[corner // n_nodes * n_points + q]
                mass += weight
                share += weight * prepared.shape_table[2 * (q * n_nodes + b)]
                trace += weight * prepared.shape_table[2 * (q * n_nodes + b) + 1]
            share *= mass / trace if trace > 0 else 0.0
        return finish((share,), prepared.uniform)

    return BlockSource(lump, _entry_of_tuple(), program.size)


@kernel_factory
def _entry_of_tuple() -> Callable[..., float]:
    @portable
    def entry(data: Any, block: tuple[float, ...], m: int) -> float:
        return block[m]

    return entry


@kernel_factory
def _sampler(program: Program, n_nodes: int) -> Callable[..., Sample]:
    inverse_at, uses_gradients = 1 + program.n_stored, program.uses_gradients

    @portable
    def sample(prepared: Prepared, record: int, q: int, node: int, factor: float) -> Sample:
        shape = 4 * (q * n_nodes + node)
        value = factor * prepared.shape_table[shape]
        if not uses_gradients:
            return value, 0.0, 0.0, 0.0
        records, at = prepared.records, record + inverse_at
        inverse = vector_at(records, at), vector_at(records, at + 3), vector_at(records, at + 6)
        x, y, z = combined(vector_at(prepared.shape_table, shape + 1), inverse)
        return value, factor * x, factor * y, factor * z

    return sample
