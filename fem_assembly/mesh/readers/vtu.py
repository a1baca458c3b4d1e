"""VTK's XML unstructured grids. meshio keeps only a file's last piece, so it gets one at a time."""

import re
from base64 import b64encode
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import meshio
import numpy as np

from ...errors import MeshError
from .convert import from_pieces
from .listing import Listing
from .text import read_bytes
from .through_meshio import read_copy, with_wedges_as_listed

_APPENDED = re.compile(rb"(<AppendedData[^>]*>)\s*_")


def read(path: Path) -> Listing:
    root = _with_arrays_inline(read_bytes(path).lstrip())
    if (kind := root.get("type")) != "UnstructuredGrid":
        raise MeshError(f"only an UnstructuredGrid is supported, not {kind}")
    if root.get("compressor") == "vtkLZ4DataCompressor":
        raise MeshError("LZ4 is not supported; save with zlib, LZMA or no compression")
    root.attrib.pop("version", None)  # meshio rejects 2.x, which reorders only cells that we refuse
    pieces = root.findall("UnstructuredGrid/Piece")
    return from_pieces([_read_piece(root, p) for p in pieces if int(p.attrib["NumberOfCells"])])


def _read_piece(root: Element, piece: Element) -> meshio.Mesh:
    if piece.find("Cells/DataArray[@Name='faces']") is not None:
        raise MeshError("polyhedra are not supported")
    copy = Element(root.tag, root.attrib)
    bare = SubElement(SubElement(copy, "UnstructuredGrid"), "Piece", piece.attrib)
    bare.extend([*piece.findall("Points"), *piece.findall("Cells")])
    arrays = SubElement(bare, "CellData")
    arrays.extend(filter(_may_hold_labels, piece.findall("CellData/DataArray")))
    # As a cell array the offsets come back, and show whether meshio dropped or misread a cell.
    arrays.extend(piece.findall("Cells/DataArray[@Name='offsets']"))
    source = read_copy(meshio.vtu.read, ElementTree.tostring(copy), ".vtu")

    sizes = np.repeat([b.data.shape[1] for b in source.cells], [len(b) for b in source.cells])
    if len(sizes) != int(piece.attrib["NumberOfCells"]):
        raise MeshError("it has cells of a type that is not supported, such as voxels or strips")
    if (np.cumsum(sizes) != np.concatenate(source.cell_data.pop("offsets"), axis=None)).any():
        raise MeshError("the cells' types and offsets do not fit one another")
    return with_wedges_as_listed(source)


def _may_hold_labels(array: Element) -> bool:
    is_numeric = array.attrib["type"].startswith(("Int", "UInt", "Float"))
    is_scalar = array.get("NumberOfComponents", "") in ("", "1")
    return is_numeric and is_scalar and "Name" in array.attrib


def _with_arrays_inline(data: bytes) -> Element:
    """The XML, with appended data moved into their arrays. meshio can mix up raw offsets."""
    appended = b""
    if start := _APPENDED.search(data):
        if (end := data.rfind(b"</AppendedData>")) < 0:
            raise MeshError("the file ends inside AppendedData; is it cut short?")
        appended, data = data[start.end() : end], data[: start.end(1)] + data[end:]
    root = ElementTree.fromstring(data)
    is_raw = root.find("AppendedData[@encoding='raw']") is not None
    ends = dict(pairwise([*sorted({int(node.get("offset", 0)) for node in root.iter()}), None]))
    for array in root.iter("DataArray"):
        if array.get("format") == "appended":
            offset = int(array.attrib["offset"])
            part = appended[offset : ends[offset]]
            array.text = (_as_base64(part, root) if is_raw else part).decode()
            array.set("format", "binary")
        else:  # the numbers may follow an InformationKey
            array.text = "".join([array.text or "", *(child.tail or "" for child in array)])
    return root


def _as_base64(raw: bytes, root: Element) -> bytes:
    """Compressed data have a header, of three words and one for each block, encoded apart."""
    word = 8 if root.get("header_type") == "UInt64" else 4
    count = int.from_bytes(raw[:word], "big" if root.get("byte_order") == "BigEndian" else "little")
    header = word * (3 + count) if root.get("compressor") else 0
    return b64encode(raw[:header]) + b64encode(raw[header:])
