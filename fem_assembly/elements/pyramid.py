"""The 5-node pyramid, as a cube whose top face is collapsed to the apex.

On that cube the pyramid's rational shape functions are polynomials, which Gauss rules integrate.
"""

from .element import Element
from .quadrature import gauss, product

PYRAMID = Element(
    name="pyramid",
    corners=[(-1, -1, -1), (1, -1, -1), (1, 1, -1), (-1, 1, -1), (0, 0, 1)],
    basis=lambda x, y, z: [1, z, x * (1 - z), y * (1 - z), x * y * (1 - z)],
    stiffness_rule=product(gauss(2), gauss(2), gauss(2)),
    mass_rule=product(gauss(2), gauss(2), gauss(3)),
    face_corners=[(0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)],
)
