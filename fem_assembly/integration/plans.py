"""Which kernels run a program on a block of cells. It is settled once, and kept with them."""

from collections.abc import Callable
from typing import NamedTuple

from ..arrays import Array
from ..backends.interface import BlockSource
from ..elements import TETRA
from ..forms.program import Program
from ..topology import CellBlock
from .compiled import record_layout
from .points import Geometry, first_determinants, point_pass
from .sources import integrated_blocks, lumped_blocks, span_for
from .tables import table_for_lumping, tables_for_gradients, tables_for_values


class Plan(NamedTuple):
    program: Program
    n_points: int
    shape_table: Array
    at_rest: Geometry
    point_pass: Callable[..., None]
    width: int  # see `record_layout`
    stride: int
    source: BlockSource | None  # None for the star kernels, which need none
    summing_table: Array  # the source's `Prepared.shape_table`


def plan_for(cells: CellBlock, program: Program, lumped: bool, plainly: bool) -> Plan:
    """`plainly` asks for one block at a time, as vectors and the textbook kernel take them."""
    backend, n_nodes = cells.backend, cells.element.n_nodes
    tables = cells.table(tables_for_gradients if program.of_gradients_alone else tables_for_values)
    n_points, summing_table, source = tables.n_points, tables.shapes, None
    is_linear = cells.element is TETRA and program.of_gradients_alone
    for_stars = is_linear and not plainly and backend.can_sum_stars(cells, program)
    if lumped:
        source = lumped_blocks(program, n_nodes, n_points)
        summing_table = cells.table(table_for_lumping)
    elif not for_stars:
        span = 1 if plainly else span_for(n_nodes, program.n_sums, backend.sums_in_registers)
        source = integrated_blocks(program, n_nodes, n_points, span)
    return Plan(
        program,
        n_points,
        tables.shapes,
        Geometry(cells.cells, tables.weights, cells.table(first_determinants), moved=False),
        point_pass(program, n_nodes, n_points, for_stars),
        *record_layout(program, n_points, for_stars),
        source,
        summing_table,
    )
