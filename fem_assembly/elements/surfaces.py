"""The faces of the volume elements, by their number of nodes."""

from .element import Element
from .quadrature import TRIANGLE_DEGREE_2, TRIANGLE_DEGREE_4, gauss, product

_TRIANGLE = [(0, 0), (1, 0), (0, 1)]
_SQUARE = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
_TWO_SQUARED, _FOUR_SQUARED = product(gauss(2), gauss(2)), product(gauss(4), gauss(4))

# Each rule integrates a shape function times the normal exactly, on a curved face too.
SURFACES = {
    3: Element(
        "triangle", _TRIANGLE, lambda x, y: [1, x, y], TRIANGLE_DEGREE_2, TRIANGLE_DEGREE_2, []
    ),
    4: Element("quad", _SQUARE, lambda x, y: [1, x, y, x * y], _TWO_SQUARED, _TWO_SQUARED, []),
    6: Element(
        name="triangle6",
        corners=_TRIANGLE,
        basis=lambda x, y: [1, x, y, x * x, x * y, y * y],
        stiffness_rule=TRIANGLE_DEGREE_4,
        mass_rule=TRIANGLE_DEGREE_4,
        face_corners=[],
        split_edges=[(0, 1), (1, 2), (2, 0)],
    ),
    8: Element(
        name="quad8",
        corners=_SQUARE,
        basis=lambda x, y: [1, x, y, x * x, x * y, y * y, x * x * y, x * y * y],
        stiffness_rule=_FOUR_SQUARED,
        mass_rule=_FOUR_SQUARED,
        face_corners=[],
        split_edges=[(0, 1), (1, 2), (2, 3), (3, 0)],
    ),
}
