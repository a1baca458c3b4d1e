"""Functions that compile for both devices, and how Numba's disk cache finds them again.

Code that kernels call takes flat arrays and never asks for their size: on the GPU they are bare
pointers. Index arrays arrive as unsigned, which spares Numba's test for negative indices.
"""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from numba.extending import register_jitable

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


def portable(function: Function) -> Function:
    """Let CPU kernels, GPU kernels and plain Python all call `function`."""
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


def unrolled(body: Callable[..., None], count: int) -> Callable[..., Any]:
    """`for i in range(count): body(i, *arguments)` with no loop, so that each `i` is a constant."""
    earlier = unrolled(body, count - 1) if count > 1 else nothing

    @portable
    def steps(*arguments: Any) -> None:
        earlier(*arguments)
        body(count - 1, *arguments)

    return steps


@portable
def nothing(*_: Any) -> tuple[()]:
    return ()


def kernel_factory(factory: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Build once for each set of arguments, and name the functions built after those arguments.

    Numba keys a cached closure on a pickle of the functions that it closes over, which varies
    between processes unless they can be imported by name, and it overlooks edits in other files.
    A name made from the arguments and the package's source settles both.
    """

    @functools.wraps(factory)
    def build(*arguments: Any) -> Result:
        built = cast(Any, factory)(*arguments)
        recipe = repr([factory.__module__, factory.__qualname__, *map(_identity, arguments)])
        for part in built if isinstance(built, tuple) else (built,):
            _publish(part, recipe)
        return cast(Result, built)

    return cast(Callable[Parameters, Result], functools.cache(build))


def _identity(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_identity, value))
    return f"{value.__module__}.{value.__qualname__}" if hasattr(value, "__qualname__") else value


def _publish(function: Any, recipe: str) -> None:
    """Make a function importable from this module, and likewise those that it closes over."""
    if not inspect.isfunction(function):
        return
    if getattr(sys.modules[function.__module__], function.__qualname__, None) is function:
        return
    recipe += function.__name__
    digest = hashlib.sha256(_source_digest() + recipe.encode()).hexdigest()[:16]
    function.__module__ = __name__
    function.__qualname__ = f"{function.__name__}_{digest}"
    globals()[function.__qualname__] = function
    for index, cell in enumerate(function.__closure__ or ()):
        _publish(cell.cell_contents, f"{recipe}.{index}")


@functools.cache
def _source_digest() -> bytes:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
