"""Stand-ins for numbers that record the arithmetic done with them.

A form is called once with symbols in place of its inputs. What it returns is then a record of the
whole calculation, which `program.py` writes out as plain Python for Numba to compile.
"""

import hashlib
import math
import numbers
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NoReturn

import numpy as np


class Level(IntEnum):
    """How often a value changes, and so where it is computed."""

    UNIFORM = 0  # once an assembly
    ELEMENT = 1
    POINT = 2  # at each quadrature point
    PAIR = 3  # for each pair of shape functions


# Python's text for each NumPy function that a form may use.
_BINARY = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "power": "{} ** {}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "bitwise_and": "bool({}) & bool({})",
    "bitwise_or": "bool({}) | bool({})",
    "maximum": "max({}, {})",
    "minimum": "min({}, {})",
    "arctan2": "math.atan2({}, {})",
    "hypot": "math.hypot({}, {})",
}
_UNARY = {
    "negative": "-{}",
    "absolute": "abs({})",
    "invert": "not {}",
    **{name: f"math.{name}({{}})" for name in ("sqrt", "exp", "log", "log10")},
    **{name: f"math.{name}({{}})" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": f"math.a{name}({{}})" for name in ("sin", "cos", "tan")},
}
TEXT = _BINARY | _UNARY | {"where": "{1} if {0} else {2}"}


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Symbol", *others: Any) -> Any:
        return apply(name, *others, self) if reflected else apply(name, self, *others)

    return method


class Symbol:
    """The value of `text`, with its operands in the braces.

    `degree` counts its factors from the test function and from the trial function. Symbols that
    stand for the same calculation have the same `key`.
    """

    def __init__(
        self,
        text: str,
        level: Level,
        operands: tuple["Symbol | float", ...] = (),
        degree: tuple[int, int] = (0, 0),
    ) -> None:
        self.text, self.level, self.operands, self.degree = text, level, operands, degree
        self.key: str = hashlib.sha256(repr([text, *map(key_of, operands)]).encode()).hexdigest()

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __and__, __rand__ = _operator("bitwise_and"), _operator("bitwise_and", True)
    __or__, __ror__ = _operator("bitwise_or"), _operator("bitwise_or", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __neg__, __abs__, __invert__ = _operator("negative"), _operator("absolute"), _operator("invert")

    def __pos__(self) -> "Symbol":
        return self

    def conjugate(self) -> "Symbol":
        return self

    def __getattr__(self, name: str) -> Callable[[], Any]:
        """NumPy computes `np.sqrt` of an array of objects by calling each one's `sqrt`."""
        if name not in _UNARY:
            raise AttributeError(f"a number has no attribute {name!r}")
        return lambda: apply(name, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> Any:
        if method != "__call__" or ufunc.__name__ not in TEXT:
            raise TypeError(f"np.{ufunc.__name__} cannot be used on this value in a form")
        result = apply(ufunc.__name__, *inputs)
        if out is None:
            return result
        out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.where:
            return apply("where", *arguments)
        return function(*map(_boxed, arguments), **keywords)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a form cannot branch on its inputs; use np.where, np.maximum or np.minimum, "
            "and & or | between conditions"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "a form's inputs are not plain floats; use NumPy's functions (np.sin, not math.sin), "
            "and build arrays with np.array([...])"
        )


Value = Symbol | float


def key_of(value: Value) -> str:
    return value.key if isinstance(value, Symbol) else repr(value)


def level_of(value: Value) -> Level:
    return value.level if isinstance(value, Symbol) else Level.UNIFORM


def is_number(value: Value, number: float) -> bool:
    return not isinstance(value, Symbol) and value == number


def apply(name: str, *operands: Any) -> Any:
    """The NumPy function `name` of numbers, symbols, or arrays of them."""
    if all(isinstance(operand, Symbol | numbers.Real | np.bool_) for operand in operands):
        values = [v if isinstance(v, Symbol | bool) else _plain(v) for v in operands]
        return _simplified(name, *values)
    arrays = np.broadcast_arrays(*map(_boxed, operands))
    if arrays[0].ndim == 0 and not any(isinstance(operand, np.ndarray) for operand in operands):
        raise TypeError(f"{name} needs real numbers, not {[type(v).__name__ for v in operands]}")
    results = [apply(name, *each) for each in zip(*(a.flat for a in arrays), strict=True)]
    return np.array(results, dtype=object).reshape(arrays[0].shape)[()]


def _plain(number: Any) -> float:
    return bool(number) if isinstance(number, np.bool_) else float(number)


def _boxed(value: Any) -> Any:
    return np.array(value, dtype=object) if isinstance(value, Symbol | list) else value


def _simplified(name: str, *operands: Value) -> Value:
    """Drop the arithmetic with zero and one that identity matrices bring."""
    if not any(isinstance(operand, Symbol) for operand in operands):
        return _plain(getattr(np, name)(*operands)[()])
    if name in ("add", "multiply"):  # one order, so that a * b and b * a share a key
        operands = tuple(sorted(operands, key=lambda v: (isinstance(v, Symbol), key_of(v))))
    first, last = operands[0], operands[-1]
    if name == "add" and is_number(first, 0):
        return last
    if name == "subtract" and is_number(last, 0):
        return first
    if name == "multiply" and (is_number(first, 0) or is_number(first, 1)):
        return last if first else 0.0
    if name == "divide" and level_of(first) > level_of(last):  # divide in the outer loop
        return apply("multiply", first, apply("divide", 1.0, last))
    if name == "power" and is_number(last, 2):
        return first * first
    level = max(map(level_of, operands))
    return Symbol(TEXT[name], level, operands, _degree(name, operands))


def _degree(name: str, operands: tuple[Value, ...]) -> tuple[int, int]:
    """The result's degree in the test and trial functions, if it is linear in both."""
    degrees = [v.degree if isinstance(v, Symbol) else (0, 0) for v in operands]
    if name == "multiply":
        test, trial = map(sum, zip(*degrees, strict=True))
        if max(test, trial) <= 1:
            return test, trial
    elif not any(map(any, degrees)):
        return 0, 0
    elif name in ("add", "subtract", "negative") or (name == "where" and degrees[0] == (0, 0)):
        terms = list(zip(degrees, operands, strict=True))[name == "where" :]
        kinds = {degree for degree, term in terms if not is_number(term, 0)}
        if len(kinds) == 1:
            return kinds.pop()
    raise ValueError("each term must have one factor from `test` and one from `trial`")


def literal(number: float) -> str:
    """Python's text for a constant."""
    if math.isfinite(number):
        return f"({number!r})"
    return {"inf": "math.inf", "-inf": "(-math.inf)", "nan": "math.nan"}[repr(number)]
