"""The command's options."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..assembler import KERNELS
from ..backends import DEVICES
from .materials import FORMS, PROPERTIES, setting
from .report import printable

PROGRAM = "fem-assembly"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {printable(message)}; see --help\n")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    from .. import __version__

    parser = _Parser(
        prog=PROGRAM,
        usage="%(prog)s MESH [options]",
        description="Assemble a finite-element matrix on the GPU or on CPU threads.",
        epilog="Exit status: 0 for success, 1 if --check fails, 2 for bad input.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("mesh", type=Path, metavar="MESH", help="a Gmsh, Abaqus, Nastran, VTK or other mesh file")
    add("--version", action="version", version=f"{PROGRAM} {__version__}")
    add("--info", action="store_true", help="describe the mesh, and assemble nothing")

    add = parser.add_argument_group("assembly").add_argument
    add("--form", choices=FORMS, default="elasticity", help="the matrix (default: elasticity)")
    add("--order", type=int, choices=(1, 2), help="2 turns 4-node tetrahedra into 10-node ones")
    add("--device", choices=DEVICES, default="auto", help="default: auto, the GPU if there is one")
    add("--kernel", choices=KERNELS, default="tuned", help="default: tuned")

    add = parser.add_argument_group(
        "material",
        "The defaults are steel in SI units. Repeat an option as REGION=VALUE for each region; "
        "a plain VALUE then covers the remaining elements.",
    ).add_argument
    for name, (meaning, steel) in PROPERTIES.items():
        text = f"{meaning} (default: {steel:g})"
        add(f"--{name}", type=setting, action="append", metavar="[REGION=]VALUE", help=text)

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="save the matrix as .npz or .mtx")
    add("--check", action="store_true", help="compare with the SciPy COO reference")
    add("--json", action="store_true", help="print one JSON object and nothing else")
    return parser.parse_args(arguments)
