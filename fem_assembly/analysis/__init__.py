"""From matrices to answers."""

from .rigid import rigid_body_modes
from .statics import solve
from .stresses import strain_energy, stress, von_mises
from .vibration import modes

__all__ = ["modes", "rigid_body_modes", "solve", "strain_energy", "stress", "von_mises"]
