"""XDMF 2 and 3. meshio reads only a file of one plain grid, so it gets one grid at a time."""

import math
import re
from collections.abc import Iterator
from io import BytesIO
from itertools import combinations
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import meshio
import numpy as np
from numpy.typing import NDArray

from ...errors import MeshError
from .convert import from_pieces
from .listing import Listing
from .shapes import CORNERS
from .text import existing, read_bytes
from .through_meshio import read_quietly

# meshio ignores these attributes, so it is right only where they have these values.
_IGNORED = {"BaseOffset": "0", "Order": "", "Seek": "0", "Endian": "Little", "ItemType": "Uniform"}


def read(path: Path) -> Listing:
    file = _File(path)
    grids = file.root.iterfind("Domain/Grid")
    meshes = [[file.read_grid(piece) for piece in _pieces(grid)] for grid in grids]
    _check_apart([mesh[0].points for mesh in meshes if mesh])
    # A grid of tags lists the mesh's cells again, and so adds only groups.
    return from_pieces([piece for mesh in meshes for piece in mesh])


def _pieces(grid: Element) -> Iterator[Element]:
    """The grids with cells, in a grid. Of a time series, only the first step counts."""
    if grid.find("Topology") is not None:
        yield grid
    is_series = grid.get("CollectionType", "").lower() == "temporal"
    for member in grid.findall("Grid")[: 1 if is_series else None]:
        yield from _pieces(member)


def _check_apart(meshes: list[NDArray[Any]]) -> None:
    """Grids outside a collection may be other meshes of one body, which must not be added up."""
    for a, b in combinations(meshes, 2):
        low, high = np.maximum(a.min(0), b.min(0)), np.minimum(a.max(0), b.max(0))
        if (low < high).all() and not np.array_equal(a, b):
            raise MeshError("it holds several meshes in one place; save one alone")


class _Copy(BytesIO):
    """XML in memory, with a path beside which meshio looks for the HDF5 files."""

    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder / "copy.xdmf")


class _File:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self.root = ElementTree.fromstring(read_bytes(path).lstrip())

    def read_grid(self, grid: Element) -> meshio.Mesh:
        root = Element("Xdmf", Version="3")
        plain = SubElement(SubElement(root, "Domain"), "Grid")
        kind, n_numbers = self._add(plain, grid, "Topology", "Int")
        axes, n_coordinates = self._add(plain, grid, "Geometry", "Float")
        for attribute in self._children(grid, "Attribute"):
            items = self._children(attribute, "DataItem")
            if attribute.get("Center") == "Cell" and len(items) == 1 and not len(items[0]):
                array = SubElement(plain, "Attribute", {"Name": ""} | attribute.attrib)
                array.append(self._plain_item(items[0], "Float"))
        copy = _Copy(ElementTree.tostring(root))
        copy.folder = self._folder
        source = read_quietly(meshio.xdmf.read, copy)

        if kind == "Mixed" and any(block.type == "vertex" for block in source.cells):
            raise MeshError(
                "vertices in a Mixed topology are not supported"
            )  # meshio misreads them
        if source.points.size != n_coordinates or (
            kind != "Mixed" and source.cells[0].data.size != n_numbers
        ):
            raise MeshError("a DataItem holds more or fewer numbers than its Dimensions say")
        source.points = source.points.reshape(-1, len(axes))
        for block in source.cells:
            width = re.sub(r"\D", "", block.type) or CORNERS.get(block.type)
            block.data = block.data.reshape((-1, int(width)) if width else (len(block), -1))
        return source

    def _add(self, plain: Element, grid: Element, tag: str, number: str) -> tuple[str, int]:
        """Copy a grid's Topology or Geometry, and give its type and how many numbers it has."""
        if not (nodes := self._children(grid, tag)):
            raise MeshError(f"the grid {grid.get('Name')} has no {tag} in this file")
        kind = nodes[0].get(f"{tag}Type", nodes[0].get("Type", "XYZ"))
        kind = kind.upper() if tag == "Geometry" else kind.capitalize()
        if len(items := self._children(nodes[0], "DataItem")) != 1:
            raise MeshError(f"a {tag} of type {kind} with {len(items)} DataItems is not supported")
        _check_attributes(nodes[0])
        SubElement(plain, tag, Type=kind).append(self._plain_item(items[0], number))
        return kind, math.prod(map(int, items[0].attrib["Dimensions"].split()))

    def _plain_item(self, item: Element, number: str) -> Element:
        """A DataItem with its defaults spelt out. Text keeps every digit."""
        _check_attributes(item)
        storage = item.get("Format", "XML")
        number = item.get("NumberType", item.get("DataType", number))
        precision = "1" if number.endswith("Char") else item.get("Precision", "4")
        plain = Element("DataItem", Format=storage, Dimensions=item.attrib["Dimensions"])
        plain.set("DataType", number.replace("Char", "Int"))
        plain.set("Precision", "8" if storage == "XML" else precision)
        plain.text = (item.text or "").strip()
        if storage == "HDF":
            existing(self._folder / plain.text.rpartition(":")[0])
        elif storage == "Binary":
            plain.text = str(existing(self._folder / plain.text))
        return plain

    def _children(self, parent: Element, tag: str) -> list[Element]:
        """The children with a tag, and those that references and XIncludes stand for."""
        found = []
        for child in parent:
            if child.tag.endswith("}include") and "href" not in child.attrib:
                found += self._select(child.get("xpointer", ""))
            elif child.tag == tag and (reference := child.get("Reference")):
                found += self._select((child.text or "") if reference == "XML" else reference)
            else:
                found.append(child)
        return [child for child in found if child.tag == tag]

    def _select(self, pointer: str) -> list[Element]:
        """What an XPath selects, as far as ElementTree's subset of it goes."""
        path = re.sub(r"^xpointer\((.*)\)$", r"\1", pointer.strip())
        path = re.sub(r"\[self::[^]]*\]", "", path).removeprefix("/Xdmf")
        return self.root.findall(f".{path}") if path.startswith("/") else []


def _check_attributes(node: Element) -> None:
    for name, default in _IGNORED.items():
        if node.get(name, default).capitalize() not in (default, "Native"):
            raise MeshError(f'a {node.tag} with {name}="{node.get(name)}" is not supported')
