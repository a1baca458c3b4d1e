import pytest
from hypothesis import given
from samples import UNIT_TET, mixed, random_meshes

import fem_assembly as fa

pytestmark = pytest.mark.simulated


def assert_lists_every_corner(connectivity, mesh):
    cells = [list(cell) for block in mesh.cells.values() for cell in block]
    width = connectivity.Nconc.max()
    assert connectivity.Elem_Conc.shape == connectivity.No_Corresp.shape == (mesh.n_nodes, width)
    for node in range(mesh.n_nodes):
        elements = [e for e, cell in enumerate(cells) if node in cell]
        padding = [-1] * (width - len(elements))
        assert connectivity.Nconc[node] == len(elements)
        assert connectivity.Elem_Conc[node].tolist() == elements + padding
        assert (
            connectivity.No_Corresp[node].tolist()
            == [cells[e].index(node) for e in elements] + padding
        )


@given(mesh=random_meshes(30))
def test_arrays_match_their_definition(device, mesh):
    connectivity = fa.build_connectivity(mesh.cells["tetra"], mesh.n_nodes, device=device)
    assert_lists_every_corner(connectivity, mesh)


def test_mixed_mesh_numbers_elements_through_its_types(device):
    mesh = mixed(divisions=(3, 1, 1))
    assert_lists_every_corner(fa.Assembler(mesh, device).connectivity, mesh)


def test_node_count_defaults_to_the_highest_node():
    assert fa.build_connectivity([[0, 1, 2, 5]]).Nconc.tolist() == [1, 1, 1, 0, 0, 1]


def test_node_count_too_small():
    with pytest.raises(fa.MeshError, match="no node 5"):
        fa.build_connectivity([[0, 1, 2, 5]], 5)


def test_cells_edited_after_the_mesh_was_checked(device):
    mesh = fa.Mesh(UNIT_TET, [[0, 1, 2, 3]])
    mesh.cells["tetra"][0, 0] = -1
    with pytest.raises(fa.MeshError, match="outside 0 to 3"):
        fa.Assembler(mesh, device)
