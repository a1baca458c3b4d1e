"""Matching a form's coefficients to a mesh, which settles the program to run."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Array, real_array
from ..errors import InputError
from ..forms.coefficients import Layout, layout_of, single_value, values_by_region
from ..forms.form import Form, Nodal
from ..forms.program import Program, write_program
from ..forms.tracing import trace
from ..regions import RegionExpander
from ..topology import Topology
from .compiled import functions_of

_programs: dict[Hashable, Program] = {}


class Binding(NamedTuple):
    program: Program
    uniform: tuple[float, ...]
    varying: list[tuple[Layout, Array]]  # on the device


def bind(form: Form, method: str, topology: Topology, regions: RegionExpander) -> Binding:
    numbers: list[float] = []
    layouts, varying = [], []
    for name, shapes in form.shapes.items():
        value = getattr(form, name)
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
            varying.append((layout, topology.pattern.backend.asarray(array, np.float64)))
    program = _program_of(form, method, tuple(layouts))
    return Binding(program, _uniform_values(form, program, numbers), varying)


def _program_of(form: Form, method: str, layouts: tuple[Layout, ...]) -> Program:
    # A user's form is traced every time, since it may read globals that have changed.
    if form.identity is None:
        return write_program(trace(form, method, layouts))
    key = form.identity, method, layouts
    if key not in _programs:
        _programs[key] = write_program(trace(form, method, layouts))
    return _programs[key]


def _uniform_values(form: Form, program: Program, numbers: list[float]) -> tuple[float, ...]:
    try:
        return functions_of(program).uniform_values(numbers)
    except (ArithmeticError, ValueError, TypeError) as error:
        raise InputError(f"{form.name} has no real value at these coefficients: {error}") from error
