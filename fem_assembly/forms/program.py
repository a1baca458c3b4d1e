"""Writing a traced form out as Python, each step in the outermost loop that can hold it.

`Elasticity` with one `nu` and an `E` for each element becomes:

    uniform_values  Lame's constants for E = 1                      once, on the host
    at_point        check E, and return it to scale the weight      at each quadrature point
    accumulate      add the nine products test[i] * trial[j]        for each pair of nodes there
    finish          turn the nine sums into a block                 once for the pair

`subtract` takes one set of sums from another, since Numba cannot build a tuple in a loop.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..errors import FemAssemblyError
from .symbols import TEXT, Level, Symbol, Value, key_of, level_of, literal
from .tracing import Check, Trace, all_finite


@dataclass(frozen=True)
class Program:
    """The text of the functions, and what kernels need to know of them."""

    text: str
    components: int
    size: int  # entries in the result
    n_sums: int  # sums that `accumulate` carries
    n_stored: int  # values that `at_point` stores for it
    uses_gradients: bool  # of the shape functions
    uses_field_gradients: bool
    of_gradients_alone: bool  # no shape function's value, no position, no nodal field's value
    # What each fault code of `at_point` means, from 1.
    faults: tuple[tuple[str, type[FemAssemblyError]], ...] = field(repr=False, compare=False)


def write_program(traced: Trace, steady: Level = Level.ELEMENT) -> Program:
    """`steady` is the highest level that stays the same while one block's sums accumulate."""
    scale, outputs, sums, stored = _stages(traced, steady)
    finite = Check(all_finite([scale, *stored]), "the form's value is not finite")
    checks = [check for check in (*traced.checks, finite) if isinstance(check.condition, Symbol)]
    everything: list[Value] = [*outputs, *stored, scale, *(check.condition for check in checks)]
    varying = _frontier(everything, lambda symbol: symbol.level > Level.UNIFORM)
    uniform = [symbol for symbol in varying if symbol.level == Level.UNIFORM]
    known = _read_from("uniform[{}]", uniform)

    on_host = _Function("uniform_values(numbers)", {})
    on_host.returns([*(f"float({on_host.name(symbol)})" for symbol in uniform), "0.0"])

    at_point = _Function("at_point(uniform, arrays, element, site, records, at, step)", known)
    for code, check in enumerate(checks, start=1):
        at_point.lines.append(f"if not {at_point.name(check.condition)}: return {code}, 0.0")
    for i, symbol in enumerate(stored):
        at_point.lines.append(f"records[at + {i} * step] = {at_point.name(symbol)}")
    at_point.returns(["0", f"1.0 * {at_point.name(scale)}"])

    terms: Sequence[Value] = sums or [0.0]
    known |= _read_from("records[at + {} * step]", stored)
    accumulate = _Function("accumulate(sums, uniform, records, at, step, test, trial)", known)
    accumulate.returns([f"sums[{i}] + {accumulate.name(v)}" for i, v in enumerate(terms)])

    subtract = _Function("subtract(sums, others)", {})
    subtract.returns([f"sums[{i}] - others[{i}]" for i in range(len(terms))])

    finish = _Function(
        "finish(sums, uniform, records, at, step)", known | _read_from("sums[{}]", sums)
    )
    finish.returns([finish.name(output) for output in outputs])

    inputs = {symbol.text for symbol in _frontier(traced.outputs, lambda s: bool(s.operands))}
    gradients = {f"{function}[{i}]" for function in ("test", "trial") for i in (1, 2, 3)}
    values = ("test[0]", "trial[0]", "field_value")
    return Program(
        text="\n".join(map(str, (on_host, at_point, accumulate, subtract, finish))),
        components=traced.components,
        size=len(outputs),
        n_sums=max(len(sums), 1),
        n_stored=len(stored),
        uses_gradients=bool(inputs & gradients),
        uses_field_gradients="field_gradient(" in str(at_point),
        of_gradients_alone=not any(text.startswith(values) for text in inputs),
        faults=tuple((check.complaint, check.error) for check in checks),
    )


def _stages(
    traced: Trace, steady: Level
) -> tuple[Value, list[Value], list[Symbol], Sequence[Value]]:
    """The weight's factor, the entries without it, what is summed, and what each point stores."""
    if traced.rank == 0:  # nothing is summed: the stored values are the result
        return 1.0, [0.0], [], traced.outputs
    scale, outputs = _common_factor(traced.outputs)
    choices = (
        _frontier(outputs, partial(_is_linear_step, steady)),
        _frontier(outputs, lambda symbol: False),
    )
    sums = min(([s for s in choice if s.level == Level.PAIR] for choice in choices), key=len)
    stored = _varying(_frontier(outputs, lambda symbol: symbol.level == Level.PAIR))
    return scale, outputs, sums, stored


class _Function:
    """A function under construction, which computes each symbol once."""

    def __init__(self, signature: str, known: dict[str, str]) -> None:
        self.lines = [f"def {signature}:"]
        self._names = dict(known)

    def name(self, value: Value) -> str:
        """The text that reads `value`, after adding the lines that compute it."""
        if not isinstance(value, Symbol):
            return literal(value)
        if value.key not in self._names:
            expression = value.text.format(*map(self.name, value.operands))
            self._names[value.key] = f"v{len(self.lines)}"
            self.lines.append(f"{self._names[value.key]} = {expression}")
        return self._names[value.key]

    def returns(self, items: list[str]) -> None:
        self.lines.append(f"return ({', '.join(items)},)")

    def __str__(self) -> str:
        return "\n    ".join(self.lines)


def _common_factor(outputs: list[Value]) -> tuple[Value, list[Value]]:
    """Take out a factor that all entries share at a point. It can join the quadrature weight."""
    products = [output for output in outputs if isinstance(output, Symbol)]
    if products and all(product.text == TEXT["multiply"] for product in products):
        for factor in _varying(products[0].operands):
            if all(factor.key in map(key_of, product.operands) for product in products):
                return factor, [_other_factor(output, factor) for output in outputs]
    return 1.0, outputs


def _other_factor(product: Value, factor: Symbol) -> Value:
    if not isinstance(product, Symbol):
        return product
    first, second = product.operands
    return second if key_of(first) == factor.key else first


def _is_linear_step(steady: Level, symbol: Symbol) -> bool:
    """Whether the step can as well be taken after the summing."""
    if symbol.level < Level.PAIR:
        return False
    if symbol.text == TEXT["multiply"]:
        return min(map(level_of, symbol.operands)) <= steady
    return symbol.text in (TEXT["add"], TEXT["subtract"], TEXT["negative"])


def _frontier(roots: Iterable[Value], passes: Callable[[Symbol], bool]) -> list[Symbol]:
    """The distinct symbols at which a descent from `roots` stops."""
    seen: set[str] = set()
    stops = []
    pending = list(roots)[::-1]
    while pending:
        value = pending.pop()
        if isinstance(value, Symbol) and value.key not in seen:
            seen.add(value.key)
            if passes(value):
                pending += value.operands[::-1]
            else:
                stops.append(value)
    return stops


def _varying(values: Iterable[Value]) -> list[Symbol]:
    """Those that change from place to place, but not with the shape functions."""
    return [v for v in values if isinstance(v, Symbol) and Level.UNIFORM < v.level < Level.PAIR]


def _read_from(template: str, values: Sequence[Value]) -> dict[str, str]:
    return {key_of(value): template.format(i) for i, value in enumerate(values)}
