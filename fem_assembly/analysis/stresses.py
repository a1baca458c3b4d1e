"""Stress and strain energy. Stresses are in the order xx, yy, zz, yz, xz, xy."""

import math
from typing import Any

import numpy as np

from ..arrays import Array, like_inputs, real_array
from ..assembler import Assembler
from ..compilation import portable
from ..elements import ELEMENTS
from ..errors import InputError
from ..forms import Form
from ..mesh.groups import Key
from .response import ENERGY, MATERIAL, STRESS, VOLUME, Response


def stress(
    asm: Assembler, material: Form, u: Any, at: str = "nodes", region: Key | None = None
) -> Array:
    """The stress under the displacement `u`, with a row for each of the "nodes" or "elements".

    An element has its mean. A node has the mean of what its elements of one material extrapolate to
    it; where materials meet, that of the one with the highest von Mises stress. With `region`, only
    its elements count, and the other rows are NaN.
    """
    if at not in ("nodes", "elements"):
        raise InputError(f'at must be "nodes" or "elements", not {at!r}')
    backend, xp = asm._backend, asm._backend.xp
    with backend.active():
        samples = asm._sample(Response(material, u))
        materials = xp.concatenate([block[:, 0, MATERIAL] for block in samples])
        if region is not None:
            inside = xp.zeros(len(materials), bool)
            inside[xp.asarray(asm.mesh.regions[region])] = True
            materials[~inside] = np.nan
        if at == "nodes":
            result = _at_nodes(asm, samples, materials, 0.0 if region is None else np.nan)
        else:
            result = _integrals(samples, STRESS, xp)
            result /= xp.concatenate([block[..., VOLUME].sum(axis=1) for block in samples])[:, None]
            result[xp.isnan(materials)] = np.nan
        return like_inputs(result.astype(asm.dtype, copy=False), [u])


def strain_energy(asm: Assembler, material: Form, u: Any) -> Array:
    """The energy that each element stores under the displacement `u`."""
    with asm._backend.active():
        samples = asm._sample(Response(material, u))
        energies = _integrals(samples, slice(ENERGY, ENERGY + 1), asm._backend.xp)
        return like_inputs(energies[:, 0].astype(asm.dtype), [u])


def von_mises(stress: Any) -> Array:
    """The von Mises stress of each row."""
    array = real_array(stress, "stress")
    if array.shape[-1:] != (6,):
        raise InputError(f"stress must have six columns; its shape is {array.shape}")
    return np.sqrt(
        _von_mises_squared(
            np.moveaxis(array, -1, 0).astype(np.result_type(array.dtype, "f4"), copy=False), 0
        )
    )


@portable
def _von_mises_squared(s: Array, at: int) -> Any:
    normal = (s[at] - s[at + 1]) ** 2 + (s[at + 1] - s[at + 2]) ** 2 + (s[at + 2] - s[at]) ** 2
    return normal / 2 + 3 * (s[at + 3] ** 2 + s[at + 4] ** 2 + s[at + 5] ** 2)


def _integrals(samples: list[Array], columns: slice, xp: Any) -> Array:
    return xp.concatenate([(b[..., VOLUME, None] * b[..., columns]).sum(axis=1) for b in samples])


def _at_nodes(asm: Assembler, samples: list[Array], materials: Array, default: float) -> Array:
    backend, xp, first = asm._backend, asm._backend.xp, 0
    by_corner, corner_materials = [], []
    for name, block in zip(asm.mesh.cells, samples, strict=True):
        element = ELEMENTS[name]
        rules = element.stiffness_rule, element.mass_rule
        points = next(rule.points for rule in rules if len(rule.points) == block.shape[1])
        by_corner.append((xp.asarray(element.extrapolation(points)) @ block[..., STRESS]).ravel())
        corner_materials.append(materials[first : first + len(block)].repeat(element.n_nodes))
        first += len(block)
    result = xp.full((asm.mesh.n_nodes, 2, 6), default)
    tables = asm.connectivity.offsets, asm.connectivity.corners
    stresses, labels = (
        p[0] if len(p) == 1 else xp.concatenate(p) for p in (by_corner, corner_materials)
    )
    backend.for_each(_average_at_node, len(result), *tables, labels, stresses, result)
    return xp.ascontiguousarray(result[:, 0])


@portable
def _average_at_node(
    node: int, offsets: Array, corners: Array, materials: Array, stresses: Array, result: Array
) -> None:
    """Try the node's materials in ascending order. The second half of its row is scratch."""
    best, trial, highest, last = 12 * node, 12 * node + 6, -1.0, -math.inf
    while True:
        material = math.inf
        for j in range(offsets[node], offsets[node + 1]):
            if last < materials[corners[j]] < material:
                material = materials[corners[j]]
        if material == math.inf:
            return
        last, count = material, 0
        for m in range(6):
            result[trial + m] = 0.0
        for j in range(offsets[node], offsets[node + 1]):
            if materials[corners[j]] == material:
                count += 1
                for m in range(6):
                    result[trial + m] += stresses[6 * corners[j] + m]
        intensity = _von_mises_squared(result, trial) / count**2
        if intensity > highest:
            highest = intensity
            for m in range(6):
                result[best + m] = result[trial + m] / count
