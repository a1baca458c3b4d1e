"""torch-fem on the GPU."""

from typing import Any

import torch
from torchfem import Solid
from torchfem.materials import IsotropicElasticity3D

from . import NU, Peer

DEVICE = "cuda"


def prepare(points: Any, cells: Any, E: Any) -> Peer:
    torch.set_default_dtype(torch.float64)
    torch.set_default_device(DEVICE)
    moduli, none_fixed = torch.tensor(E), torch.zeros(0, dtype=torch.long)
    material = IsotropicElasticity3D(moduli, torch.full_like(moduli, NU))
    solid = Solid(torch.tensor(points), torch.tensor(cells), material)
    return Peer(lambda: solid.assemble_matrix(solid.k0(), none_fixed).values())
