"""The physics. Each form is written once, in NumPy, and compiled for both devices."""

from .diffusion import Diffusion
from .elasticity import AnisotropicElasticity, Elasticity
from .form import Form, Nodal, form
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
