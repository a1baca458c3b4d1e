"""The command line."""

import os
import sys
import warnings
from collections.abc import Sequence

from ..errors import FemAssemblyError
from .job import run
from .options import PROGRAM, parse
from .report import Report, printable

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options, report = parse(arguments), Report()
    try:
        if options.mpi:
            from . import distributed

            return distributed.main(options)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            status = run(options, report)
    except (FemAssemblyError, OSError, MemoryError) as error:
        _tell(f"error: {str(error) or 'out of memory'}")
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    for warning in caught:
        if issubclass(warning.category, UserWarning | RuntimeWarning):
            _tell(f"warning: {warning.message}")
    try:
        print(report.as_json() if options.json else report.as_text(), flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


def _tell(message: str) -> None:
    print(f"{PROGRAM}: {printable(message)}", file=sys.stderr)
