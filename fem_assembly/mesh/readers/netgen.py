"""Netgen's .vol files, plain or gzipped."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...errors import MeshError
from ..overlaps import Integers
from .cursor import ragged_runs
from .listing import Listing
from .shapes import SOLID_WITH, in_our_order
from .text import decoded, parse_numbers, read_bytes

_HEADING = re.compile(r"\n[ \t]*([a-z]\w*)[ \t\r]*(?=\n|\Z)")
_EDGE_ORDERS = {
    "triangle6": "12 02 01",
    "quad8": "01 23 30 12",
    "tetra10": "01 02 03 12 13 23",
    "wedge15": "01 02 12 03 14 25 34 35 45",
    "hexahedron20": "01 23 30 12 45 67 74 56 04 15 26 37",
}
# The ways to list surface elements, and how many numbers each adds for a node.
_SURFACES = {"surfaceelements": 0, "surfaceelementsgi": 1, "surfaceelementsuv": 2}


def read(path: Path) -> Listing:
    data = read_bytes(path)
    text = decoded(gzip.decompress(data) if path.suffix.lower() == ".gz" else data)
    mesh = text.partition("endmesh")[0]
    _, *parts = _HEADING.split("\n" + re.sub(r"\n[ \t]*#.*", "", mesh))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    if "points" not in sections:
        raise MeshError("there is no points section; is the file cut short?")
    if sections.get("dimension", "3").strip() != "3":
        raise MeshError("there are no volume cells: the mesh is not three-dimensional")

    values = parse_numbers(sections["points"], np.float64, "points")
    _check_count("points", values[0], (len(values) - 1) / 3)
    listing = Listing(values[1:].reshape(-1, 3))
    materials, boundaries = _names(sections.get("materials")), _names(sections.get("bcnames"))
    for tags, nodes in _elements(sections, "volumeelements", 1, 0):
        shape = SOLID_WITH.get(nodes.shape[1], "solid")
        cells = listing.add_cells(shape, in_our_order(shape, nodes, _EDGE_ORDERS))
        listing.label(cells, tags[:, 0], materials)
    for section, n_extras in _SURFACES.items():
        for tags, nodes in _elements(sections, section, 4, n_extras):
            shape = "triangle" if nodes.shape[1] in (3, 6) else "quad"
            cells = listing.add_cells(shape, in_our_order(shape, nodes, _EDGE_ORDERS))
            listing.label(cells, tags[:, 1], boundaries)
    return listing


def _elements(
    sections: dict[str, str], name: str, n_tags: int, n_extras: int
) -> Iterator[tuple[Integers, Integers]]:
    """The tags and nodes of runs of elements. A record is tags, a node count, nodes and extras."""

    def layout(head: list[int]) -> tuple[slice, int]:
        return slice(n_tags, n_tags + 1), n_tags + 1 + int(head[n_tags]) * (1 + n_extras)

    values = parse_numbers(sections.get(name, "0"), np.float64 if n_extras else np.int64, name)
    tables = list(ragged_runs(values[1:], layout, name))
    _check_count(name, values[0], sum(map(len, tables)))
    for table in tables:
        first = n_tags + 1
        nodes = table[:, first : first + int(table[0, n_tags])]
        yield table[:, :n_tags].astype(int), nodes.astype(int) - 1


def _check_count(section: str, declared: float, found: float) -> None:
    if declared != found:
        raise MeshError(f"{section} declares {declared:.0f} and holds {found:g}; is it cut short?")


def _names(section: str | None) -> dict[int, str]:
    """Names by number. Netgen calls "default" what has no name."""
    pairs = re.findall(r"(\d+)[ \t]+(.*\S)", section or "")
    return {int(number): name for number, name in pairs if name != "default"}
