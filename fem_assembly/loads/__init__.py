"""Loads, which `Assembler.vector` turns into consistent forces or heat flows at the nodes."""

from .boundary import BoundaryLoad, HeatFlux, PointLoad, Pressure, Traction
from .volume import BodyForce, Gravity, HeatSource

__all__ = [
    "BodyForce",
    "BoundaryLoad",
    "Gravity",
    "HeatFlux",
    "HeatSource",
    "PointLoad",
    "Pressure",
    "Traction",
]
