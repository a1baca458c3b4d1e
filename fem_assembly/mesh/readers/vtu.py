"""VTK's XML unstructured grids: text, base64 or raw, compressed or not, in one piece or many."""

import lzma
import re
import zlib
from base64 import b64decode
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from ...errors import MeshError
from .joining import join_points, rows_of
from .labels import CellArray, add_labels
from .listing import Listing
from .text import parse_numbers, read_bytes
from .vtk_cells import add_vtk_cells

_APPENDED = re.compile(rb"(<AppendedData[^>]*>)\s*_")
_DECOMPRESSORS: dict[str, Any] = {
    "vtkZLibDataCompressor": zlib.decompress,
    "vtkLZMADataCompressor": lzma.decompress,
}


def read(path: Path) -> Listing:
    pieces = list(_pieces(path))
    points, rows = join_points([file.points(piece) for file, piece in pieces])
    listing = Listing(points)
    arrays = []
    for (file, piece), piece_rows in zip(pieces, rows, strict=True):
        parts = {node.get("Name"): node for node in piece.iterfind("Cells/DataArray")}
        types, ends, nodes = (file.array(parts[n]) for n in ("types", "offsets", "connectivity"))
        if len(types) != int(piece.attrib["NumberOfCells"]):
            raise MeshError("a piece does not have the number of cells that it declares")
        cells = add_vtk_cells(listing, types, ends.astype(np.int64), rows_of(nodes, piece_rows))
        for node in piece.iterfind("CellData/DataArray"):
            if node.get("NumberOfComponents", "") in ("", "1") and _is_numeric(node):
                arrays.append(CellArray(node.get("Name", ""), cells, file.array(node)))
    add_labels(listing, arrays)
    return listing


def _pieces(path: Path) -> Iterator[tuple["_File", Element]]:
    """The pieces that have cells, of this file or of the files that it lists."""
    top = _File(path)
    kind = top.root.get("type")
    if kind not in ("UnstructuredGrid", "PUnstructuredGrid"):
        raise MeshError(f"only an UnstructuredGrid is supported, not {kind}")
    sources = [piece.attrib["Source"] for piece in top.root.iterfind("PUnstructuredGrid/Piece")]
    for file in [_File(path.parent / source) for source in dict.fromkeys(sources)] or [top]:
        for piece in file.root.iterfind("UnstructuredGrid/Piece"):
            if int(piece.attrib["NumberOfCells"]):
                yield file, piece


def _is_numeric(node: Element) -> bool:
    return node.attrib["type"].startswith(("Int", "UInt", "Float"))


class _File:
    """The XML of one file, and the data appended to it, which need not be XML."""

    def __init__(self, path: Path) -> None:
        data = read_bytes(path).lstrip()
        self._appended = b""
        if start := _APPENDED.search(data):
            end = data.rfind(b"</AppendedData>")
            if end < 0:
                raise MeshError("the file ends inside AppendedData; is it cut short?")
            self._appended, data = data[start.end() : end], data[: start.end(1)] + data[end:]
        self.root = ElementTree.fromstring(data)
        self._is_raw = self.root.find("AppendedData[@encoding='raw']") is not None
        self._offsets = sorted(int(node.get("offset", 0)) for node in self.root.iter())
        self._offsets.append(len(self._appended))

    def points(self, piece: Element) -> NDArray[Any]:
        points = [self.array(node) for node in piece.iterfind("Points/DataArray")]
        if len(points) != 1 or len(points[0]) != 3 * int(piece.attrib["NumberOfPoints"]):
            raise MeshError("a piece does not have 3 coordinates for each point that it declares")
        return points[0].reshape(-1, 3)

    def array(self, node: Element) -> NDArray[Any]:
        dtype = self._dtype(node.attrib["type"])
        text = "".join([node.text or "", *(child.tail or "" for child in node)])
        match node.get("format", "ascii"):
            case "ascii":
                section = f"the array {node.get('Name', 'Points')}"
                text_type = dtype.newbyteorder("=") if dtype.kind == "f" else np.int64
                return parse_numbers(text, text_type, section)
            case "binary":
                data = _from_base64(text.encode())
            case _:
                start = int(node.attrib["offset"])
                data = self._appended[start : self._offsets[bisect_right(self._offsets, start)]]
                data = data if self._is_raw else _from_base64(data)
        return np.frombuffer(self._payload(data), dtype)

    def _dtype(self, name: str) -> np.dtype[Any]:
        big = self.root.get("byte_order") == "BigEndian"
        return np.dtype(name.lower()).newbyteorder(">" if big else "<")

    def _payload(self, data: bytes) -> bytes:
        """The bytes after a header: their count, or the sizes of their compressed blocks."""
        word = self._dtype(self.root.get("header_type", "UInt32"))
        count = int(np.frombuffer(data, word, 1)[0])
        if not (compressor := self.root.get("compressor")):
            return data[word.itemsize : word.itemsize + count]
        if compressor not in _DECOMPRESSORS:
            raise MeshError(
                f"{compressor} is not supported; save with zlib, LZMA or no compression"
            )
        header = np.frombuffer(data, word, 3 + count)
        bounds = np.cumsum([header.nbytes, *header[3:].tolist()])
        return b"".join(_DECOMPRESSORS[compressor](data[a:b]) for a, b in pairwise(bounds))


def _from_base64(text: bytes) -> bytes:
    """A header and its data may be encoded apart, which leaves padding in the middle."""
    return b"".join(b64decode(part + b"==") for part in text.split(b"=") if part.strip())
