"""The volume elements, by meshio's name for each."""

from .element import Element
from .hexahedron import HEXAHEDRON, HEXAHEDRON20
from .pyramid import PYRAMID
from .tetra import TETRA, TETRA10
from .wedge import WEDGE, WEDGE15

ELEMENTS: dict[str, Element] = {
    element.name: element
    for element in (TETRA, TETRA10, HEXAHEDRON, HEXAHEDRON20, WEDGE, WEDGE15, PYRAMID)
}
