"""Matching a form's coefficients to a mesh, which settles the program to run."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from ..arrays import Array, real_array
from ..errors import InputError
from ..forms.base import Form, Nodal
from ..forms.coefficients import Layout, layout_of, single_value, values_by_region, within_limits
from ..forms.program import Program, write_program
from ..forms.symbols import Level
from ..forms.tracing import trace
from ..regions import RegionExpander
from ..topology import Topology
from .compiled import functions_of

_programs: dict[Hashable, dict[Level, Program]] = {}


class Binding(NamedTuple):
    name: str
    programs: dict[Level, Program]  # by `write_program`'s `steady`
    numbers: list[float]
    varying: list[tuple[Layout, Array]]  # where the caller has them

    def uniform_values(self, program: Program) -> tuple[float, ...]:
        try:
            return functions_of(program).uniform_values(self.numbers)
        except (ArithmeticError, ValueError, TypeError) as error:
            message = f"{self.name} has no real value at these coefficients: {error}"
            raise InputError(message) from error


def bind(form: Form, method: str, topology: Topology, regions: RegionExpander) -> Binding:
    numbers: list[float] = []
    layouts, varying = [], []
    for name, shapes in form.shapes.items():
        value = getattr(form, name)
        if isinstance(value, float) and shapes == ((),):  # a small mesh would feel the long way
            layouts.append(Layout(name, "nothing", ()))
            numbers.append(float(within_limits(form, name, value, name)))
            continue
        if isinstance(value, Mapping) and not isinstance(shapes, Nodal):
            array = regions.expand(name, list(value), values_by_region(form, name, value))
            layout = Layout(name, "element", array.shape[1:])
        else:
            array = real_array(value, name)
            layout = layout_of(form, name, array, topology.n_elements, topology.pattern.n_nodes)
        layouts.append(layout)
        if layout.varies_by == "nothing":
            numbers += single_value(form, name, value, name).ravel().tolist()
        else:
            varying.append((layout, array))
    return Binding(form.name, _programs_of(form, method, tuple(layouts)), numbers, varying)


def _programs_of(form: Form, method: str, layouts: tuple[Layout, ...]) -> dict[Level, Program]:
    key = (identity := form.identity), method, layouts
    if (programs := _programs.get(key)) is None:
        traced = trace(form, method, layouts)
        programs = {level: write_program(traced, level) for level in (Level.UNIFORM, Level.ELEMENT)}
        if identity is not None:
            _programs[key] = programs
    return programs
