"""The physics. Each form is written once, in NumPy, and compiled for both devices."""

from .base import Form, Nodal
from .decorator import form
from .diffusion import Diffusion
from .elasticity import AnisotropicElasticity, Elasticity
from .mass import Mass
from .neo_hookean import NeoHookean

__all__ = [
    "AnisotropicElasticity",
    "Diffusion",
    "Elasticity",
    "Form",
    "Mass",
    "NeoHookean",
    "Nodal",
    "form",
]
