"""VTK's legacy format. meshio reads a copy that has only the points, cells and cell arrays."""

import re
from pathlib import Path
from urllib.parse import unquote

import meshio

from ...errors import MeshError
from .convert import from_pieces
from .listing import Listing
from .text import check_line_ends, decoded, read_bytes
from .through_meshio import read_copy, with_wedges_as_listed

_HEADER = re.compile(rb"\s*# vtk DataFile.*?\n[ \t]*(ASCII|BINARY)\s+DATASET\s+(\w+)", re.I | re.S)
_SECTION = re.compile(rb"\n[ \t]*(POINTS|CELLS|CELL_TYPES|CELL_DATA|POINT_DATA)(?=\s+\d)", re.I)
_METADATA = re.compile(rb"\nMETADATA.*?(\n[ \t\r]*(?=\n)|\Z)", re.S)
_TYPE_NAME = re.compile(rb"(?<= )[A-Za-z]\w*(?=( \d)?[ \t\r]*\n)")
# meshio knows only the first of these names before version 5, and only the second since.
_INTEGER_TYPES = [
    (f"{sign}{name}".encode(), f"vtktype{sign[:1]}int{bits}".encode())
    for sign in ("", "unsigned_")
    for name, bits in {"char": 8, "short": 16, "int": 32, "long": 64}.items()
]


def read(path: Path) -> Listing:
    data = read_bytes(path)
    check_line_ends(data)
    if not (header := _HEADER.match(data)):
        raise MeshError("it lacks the header of a legacy VTK file, from '# vtk DataFile' on")
    if header[2].upper() != b"UNSTRUCTURED_GRID":
        raise MeshError(
            f"only an UNSTRUCTURED_GRID is supported, not {decoded(header[2])}; "
            "ParaView's Append Datasets filter makes one"
        )
    _, *parts = _SECTION.split(_METADATA.sub(b"", data[header.end() :]))
    sections = dict(zip(map(bytes.upper, parts[::2]), parts[1::2], strict=True))
    sections.pop(b"POINT_DATA", None)
    for name, section in sections.items():
        if int(section.split(maxsplit=1)[0]) > len(data):
            raise MeshError(f"{decoded(name)} holds less than its header says")
    if b"CELL_TYPES" not in sections:
        raise MeshError("there is no CELL_TYPES section; is the file cut short?")
    _, size, first, *_ = sections[b"CELLS"].split(maxsplit=3)
    has_offsets = first == b"OFFSETS"
    if b"CELL_DATA" in sections:
        sections[b"CELL_DATA"] = _repaired_arrays(sections[b"CELL_DATA"] + b"\n", has_offsets)
    body = b"".join(name + section + b"\n" for name, section in sections.items())
    if header[1].upper() == b"ASCII":
        body = re.sub(r"\n\s+", "\n", decoded(body)).encode()
    start = b"# vtk DataFile Version %s\n\n%s\nDATASET UNSTRUCTURED_GRID\n"
    start %= (b"5.1" if has_offsets else b"4.2", header[1])
    source = with_wedges_as_listed(read_copy(meshio.vtk.read, start + body, ".vtk"))

    if sum(b.data.size + (0 if has_offsets else len(b)) for b in source.cells) != int(size):
        raise MeshError("CELL_TYPES is cut short, or has types that are wrong or not supported")
    if not has_offsets and any(block.type == "polygon" for block in source.cells):
        raise MeshError("polygons are not supported before version 5")  # meshio drops the arrays
    source.cell_data = {unquote(name): values for name, values in source.cell_data.items()}
    return from_pieces([source])


def _repaired_arrays(section: bytes, has_offsets: bool) -> bytes:
    if b"\nCOLOR_SCALARS" in section:  # meshio may skip the arrays that follow them
        raise MeshError("COLOR_SCALARS on cells are not supported; save the mesh as VTU")
    types = {name: names[has_offsets] for names in _INTEGER_TYPES for name in names}
    types |= {b"vtkidtype": types[b"int"], b"signed_char": types[b"char"]}
    return _TYPE_NAME.sub(lambda name: types.get(name[0].lower(), name[0]), section)
