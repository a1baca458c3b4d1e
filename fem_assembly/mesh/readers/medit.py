"""Medit meshes (the Gamma Mesh Format), text and binary."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...errors import MeshError
from .cursor import Cursor
from .listing import Listing
from .text import read_bytes

# Each keyword's code in a binary file, and for cells their shape and number of nodes.
_KEYWORDS = {
    "dimension": (3, "", 0),
    "vertices": (4, "", 0),
    "edges": (5, "line", 2),
    "triangles": (6, "triangle", 3),
    "quadrilaterals": (7, "quad", 4),
    "tetrahedra": (8, "tetra", 4),
    "prisms": (9, "wedge", 6),
    "pentahedra": (-1, "wedge", 6),
    "hexahedra": (10, "hexahedron", 8),
    "trianglesp2": (24, "triangle", 6),
    "edgesp2": (25, "line", 3),
    "tetrahedrap2": (30, "tetra", 10),
    "hexahedraq2": (33, "hexahedron", 27),
    "pyramids": (49, "pyramid", 5),
}
_BY_CODE = {code: keyword for keyword, (code, _, _) in _KEYWORDS.items()}
_END = 54
_OTHER_SOLIDS = ("tetrahedra", "hexahedra", "prisms", "pyramids", "polyhedra")
_NEXT_KEYWORD = re.compile(rb"(?<!\S)[A-Za-z]|\Z")


def read(path: Path) -> Listing:
    data = read_bytes(path)
    if path.suffix.lower() == ".meshb":
        cursor = Cursor(data, "the header", "<" if data[0] == 1 else ">")
        if cursor.integer() != 1 or not 1 <= (version := cursor.integer()) <= 4:
            raise MeshError("it is not a binary Medit mesh")
        keywords = _binary_keywords(cursor, "i8" if version >= 3 else "i4")
    else:
        cursor, version = Cursor(re.sub(rb"#.*", b"", data), "the header"), 2
        keywords = _text_keywords(cursor)
    real, integer = "f4" if version == 1 else "f8", "i8" if version == 4 else "i4"
    n_axes, vertices, blocks = 3, None, []
    for keyword in keywords:
        cursor.section = keyword.capitalize()
        _, shape, width = _KEYWORDS[keyword]
        if keyword == "dimension":
            if (n_axes := cursor.integer()) not in (2, 3):
                raise MeshError(f"the Dimension is {n_axes}, not 3")
        elif keyword == "vertices":
            vertices = cursor.records(cursor.integer(integer), (real, n_axes), (integer, 1))
        else:
            table = cursor.array(cursor.integer(integer) * (width + 1), integer)
            blocks.append((shape, table.reshape(-1, width + 1)))
    if vertices is None:
        raise MeshError("there are no Vertices")
    listing = Listing(vertices[0])
    for shape, table in blocks:
        cells = listing.add_cells(shape, table[:, :-1] - 1)
        listing.label(cells, table[:, -1], {0: None} if shape == "line" else {})
    listing.label_nodes(vertices[1][:, 0])
    return listing


def _text_keywords(cursor: Cursor) -> Iterator[str]:
    """Each keyword that we know, with the cursor after it."""
    if (first := cursor.peek()).lower() != "meshversionformatted":
        kind = "MFEM's own format, which is not supported" if first == "MFEM" else "not Medit's"
        raise MeshError(f"it does not start with MeshVersionFormatted; it is {kind}")
    while cursor.peek().lower() not in ("", "end"):
        keyword = cursor.word().lower()
        if keyword in _KEYWORDS:
            yield keyword
        elif not keyword[0].isalpha():
            raise MeshError(f"{cursor.section} holds more than its header says")
        elif keyword.startswith(_OTHER_SOLIDS):
            raise MeshError(f"{keyword} is not supported")
        elif following := _NEXT_KEYWORD.search(cursor.data, cursor.position):
            cursor.position = following.start()


def _binary_keywords(cursor: Cursor, position_type: str) -> Iterator[str]:
    """Each keyword comes with the position of the next."""
    while (code := cursor.integer()) != _END:
        following = cursor.integer(position_type)
        if following < cursor.position:
            raise MeshError("its sections do not follow one another")
        if code in _BY_CODE:
            yield _BY_CODE[code]
        cursor.position = following
