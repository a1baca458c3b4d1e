"""What `--info` says about a mesh."""

from typing import Any

from ..mesh import Mesh
from ..mesh.geometry import qualities, volumes
from ..mesh.groups import Groups
from ..mesh.pieces import node_pieces


def describe(mesh: Mesh) -> dict[str, Any]:
    """The mesh's counts, groups and geometry, as values that JSON can hold."""
    quality = qualities(mesh)
    worst = int(quality.argmin())
    return {
        "nodes": mesh.n_nodes,
        "elements": mesh.n_elements,
        "cells": {name: len(cells) for name, cells in mesh.cells.items()},
        "regions": _sizes(mesh.regions),
        "boundaries": _sizes(mesh.boundaries),
        "node_sets": _sizes(mesh.node_sets),
        "bounding_box": [mesh.points.min(axis=0).tolist(), mesh.points.max(axis=0).tolist()],
        "volume": float(volumes(mesh).sum()),
        "unused_nodes": len(mesh.unused_nodes()),
        "pieces": int(node_pieces(mesh).max()) + 1,
        "worst_quality": float(quality[worst]),
        "worst_element": worst,
        "worst_element_id": None if mesh.element_ids is None else int(mesh.element_ids[worst]),
    }


def info_lines(description: dict[str, Any]) -> list[tuple[str, str]]:
    """A description as (label, text) pairs for a person to read."""
    spans = zip("xyz", *description["bounding_box"], strict=True)
    worst = f"{description['worst_quality']:.3g} of 1, at element {description['worst_element']}"
    if description["worst_element_id"] is not None:
        worst += f" (id {description['worst_element_id']} in the file)"
    return [
        ("nodes", f"{description['nodes']:,}"),
        ("elements", ", ".join(f"{n:,} {name}" for name, n in description["cells"].items())),
        ("regions", _listed(description["regions"], "element")),
        ("boundaries", _listed(description["boundaries"], "face")),
        ("node sets", _listed(description["node_sets"], "node")),
        ("bounding box", ", ".join(f"{axis} {a:.9g} to {b:.9g}" for axis, a, b in spans)),
        ("volume", f"{description['volume']:.9g}"),
        ("unused nodes", f"{description['unused_nodes']:,}"),
        ("pieces", f"{description['pieces']:,}"),
        ("worst quality", worst),
    ]


def _sizes(groups: Groups) -> dict[str, int]:
    return {str(key): len(members) for key, members in groups.items()}


def _listed(sizes: dict[str, int], member: str) -> str:
    entries = [f"{key} ({n:,} {member}{'' if n == 1 else 's'})" for key, n in sizes.items()]
    return ", ".join(entries) or "none"
