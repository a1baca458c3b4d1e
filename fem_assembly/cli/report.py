"""What the command prints: facts for people or as JSON, and the time of each phase."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

_COMPILING = "compiling kernels, or loading them (later runs reuse them)"


class Report:
    def __init__(self) -> None:
        self._facts: dict[str, Any] = {}
        self._lines: list[tuple[str, str]] = []
        self._seconds: dict[str, float] = {}

    def add(self, label: str, text: str, /, **facts: Any) -> None:
        """A line for people, and the same as values for JSON."""
        self._lines.append((label, text))
        self._facts |= facts

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Time a phase, with Numba's share counted apart. A terminal shows it while it runs."""
        with _status_line(name) as show:
            compiler, start = _CompilerWatch(show, name), time.perf_counter()
            with event.install_listener("numba:compiler_lock", compiler):
                yield
        elapsed = time.perf_counter() - start
        for key, seconds in ((name, elapsed - compiler.seconds), ("compile", compiler.seconds)):
            self._seconds[key] = self._seconds.pop(key, 0.0) + seconds

    def as_json(self) -> str:
        return json.dumps(self._facts | {"seconds": self._seconds})

    def as_text(self) -> str:
        phases = ", ".join(f"{name} {seconds:.3f}" for name, seconds in self._seconds.items())
        lines = [*self._lines, ("seconds", phases)]
        width = max(len(label) for label, _ in lines)
        text = "\n".join(f"{label:{width}}  {printable(text)}" for label, text in lines)
        encoding = sys.stdout.encoding or "utf-8"
        return text.encode(encoding, "backslashreplace").decode(encoding)


def printable(text: str) -> str:
    """Escape control characters, so that a name from a file cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class _CompilerWatch(event.Listener):
    def __init__(self, show: Callable[[str], None], phase: str) -> None:
        self._show, self._phase, self._depth, self.seconds = show, phase, 0, 0.0

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            self.seconds -= time.perf_counter()
            self._show(_COMPILING)

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.perf_counter()
            self._show(self._phase)


@contextmanager
def _status_line(text: str) -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console

    with Console(stderr=True).status(text) as status:
        yield status.update
