"""Every kernel against the SciPy COO reference."""

import sys

import numba
import numpy as np
import pytest
from conftest import SIMULATING
from hypothesis import given
from samples import (
    BRACKET,
    UNIT_TET,
    assert_matches_reference,
    box,
    curved,
    hub,
    mixed,
    random_meshes,
    random_tets,
    relative_error,
    steel,
    values_of,
    varied,
)

import fem_assembly as fa

simulated = pytest.mark.simulated
each_kernel = pytest.mark.parametrize("kernel", ["tuned", "textbook"])
meshes = random_meshes(16 if SIMULATING else 120)


def random_Ke(mesh, components=3):
    rng = np.random.default_rng(2)
    return {
        name: rng.normal(size=(len(cells), *[cells.shape[1] * components] * 2))
        for name, cells in mesh.cells.items()
    }


@simulated
@each_kernel
@given(mesh=meshes)
def test_elasticity_on_random_meshes(device, kernel, mesh):
    assert_matches_reference(mesh, steel(mesh), device=device, kernel=kernel)


@simulated
@each_kernel
@given(mesh=meshes)
def test_unsymmetric_element_matrices_on_random_meshes(device, kernel, mesh):
    assert_matches_reference(mesh, random_Ke(mesh)["tetra"], device=device, kernel=kernel)


@simulated
@each_kernel
@pytest.mark.parametrize("components", [1, 2, 4, 6])
def test_any_block_size(device, kernel, components):
    mesh = random_tets(0, 7)
    K = assert_matches_reference(mesh, random_Ke(mesh, components), device=device, kernel=kernel)
    assert K.data.shape[1:] == (components, components)


@simulated
@each_kernel
def test_one_element(device, kernel):
    mesh = fa.Mesh(UNIT_TET, [[0, 1, 2, 3]])
    K = fa.assemble(mesh, fa.Elasticity(np.array([6.0]), 0), device=device, kernel=kernel)
    # Node 1 has the gradient (1, 0, 0), and the volume is 1/6.
    np.testing.assert_allclose(K.to_scipy().toarray()[3:6, 3:6], np.diag([1, 0.5, 0.5]), atol=1e-15)


@simulated
@each_kernel
def test_mixed_mesh(device, kernel):
    mesh = mixed(divisions=(3, 1, 1))
    assert_matches_reference(mesh, random_Ke(mesh), device=device, kernel=kernel)
    assert_matches_reference(mesh, steel(mesh), device=device, kernel=kernel)


@simulated
def test_quadratic_elements_with_curved_edges(device):
    mesh = curved(box("tetra10", (1, 1, 1)))
    assert_matches_reference(mesh, steel(mesh), device=device)


@simulated
@each_kernel
def test_node_shared_by_thousands_of_elements(device, kernel):
    """In the simulator the row is shorter, but still too long for one round or for a byte."""
    if SIMULATING and kernel == "textbook":
        pytest.skip("a row's length means nothing special to this kernel")
    mesh = hub(520 if SIMULATING else 5000)
    assembler = fa.Assembler(mesh, device, kernel=kernel)
    assert assembler.connectivity.Nconc[0] == mesh.n_elements
    for source in [random_Ke(mesh, 1)] if SIMULATING else [steel(mesh), random_Ke(mesh)]:
        assert (
            relative_error(assembler.matrix(source), fa.reference.assemble_coo(mesh, source))
            < 1e-13
        )


@pytest.mark.parametrize("n_elements", [246, 250, 252, 506, 508])
def test_rows_at_the_limits_of_the_tables(device, n_elements):
    mesh = hub(n_elements)
    assert_matches_reference(mesh, steel(mesh), device=device)


@simulated
def test_repeated_elements_count_each_time(device):
    copies = 300  # more corners at a node than a star's tile holds
    once = fa.assemble(
        fa.Mesh(UNIT_TET, [[0, 1, 2, 3]]), fa.Elasticity(np.ones(1), 0.3), device=device
    )
    mesh = fa.Mesh(UNIT_TET, [[0, 1, 2, 3]] * copies)
    often = fa.assemble(mesh, fa.Elasticity(np.ones(copies), 0.3), device=device)
    assert relative_error(often, copies * once.to_scipy()) < 1e-13


@simulated
def test_element_that_repeats_a_node(device):
    """A hexahedron collapsed to a wedge, as some meshers write them."""
    mesh = fa.Mesh(box("hexahedron", (1, 1, 1)).points, [[0, 1, 2, 2, 4, 5, 6, 6]])
    assert_matches_reference(mesh, steel(mesh), device=device)


@simulated
def test_pattern_depends_on_the_mesh_alone(device):
    mesh = random_tets(3, 10, n_unused=3)
    K = fa.assemble(mesh, fa.Elasticity(0 * varied(mesh), 0.3), device=device).to_scipy()
    cells = mesh.cells["tetra"]
    for node in range(mesh.n_nodes):
        neighbours = {node, *cells[(cells == node).any(axis=1)].ravel()}
        assert K.indices[K.indptr[node] : K.indptr[node + 1]].tolist() == sorted(neighbours)
    assert not K.data.any()


@simulated
@each_kernel
def test_reassembly_overwrites_every_value(device, kernel):
    mesh = random_tets(4, 9, n_unused=2)
    assembler, moved = fa.Assembler(mesh, device, kernel=kernel), mesh.points * [1, 2, 3]
    K = assembler.matrix(steel(mesh))
    data = K.data
    data[...] = np.nan
    assert assembler.matrix(steel(mesh), points=moved, out=K) is K
    assert K.data is data
    assert (
        relative_error(K, fa.reference.assemble_coo(fa.Mesh(moved, mesh.cells), steel(mesh)))
        < 1e-13
    )
    data[...] = np.nan
    assembler.matrix(random_Ke(mesh), out=K)
    assert relative_error(K, fa.reference.assemble_coo(mesh, random_Ke(mesh))) < 1e-13


@simulated
def test_element_vectors(device):
    mesh, rng = mixed(divisions=(3, 1, 1)), np.random.default_rng(0)
    fe = {name: rng.normal(size=(len(c), 3 * c.shape[1])) for name, c in mesh.cells.items()}
    expected = np.zeros((mesh.n_nodes, 3))
    for name, cells in mesh.cells.items():
        np.add.at(expected, cells, fe[name].reshape(len(cells), -1, 3))
    f = fa.Assembler(mesh, device).vector(fe)
    assert isinstance(f, np.ndarray)
    np.testing.assert_allclose(f, expected.ravel(), atol=1e-14)


@each_kernel
def test_bracket_repeats_bit_for_bit_at_any_thread_count(device, kernel):
    mesh = fa.read_mesh(BRACKET).refine()
    first = assert_matches_reference(mesh, steel(mesh), device=device, kernel=kernel)
    numba.set_num_threads(1)
    try:
        second = fa.assemble(mesh, steel(mesh), device=device, kernel=kernel)
    finally:
        numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)
    assert values_of(first).tobytes() == values_of(second).tobytes()


@simulated
def test_wide_index_tables(device, monkeypatch):
    """The int64 tables of meshes beyond 2^31 corners, pairs or blocks."""
    for name, module in list(sys.modules.items()):
        if name.startswith("fem_assembly.") and hasattr(module, "index_type"):
            monkeypatch.setattr(module, "index_type", lambda largest: np.int64)
    mesh = random_tets(5, 9)
    K = assert_matches_reference(mesh, steel(mesh), device=device)
    assert K.indptr.dtype == np.int64
    assert_matches_reference(mesh, random_Ke(mesh), device=device)


@simulated
@pytest.mark.parametrize("kind", ["tetra", "tetra10"])
def test_float32_far_from_the_origin(device, kind):
    near = box(kind, (1, 1, 1))
    mesh = fa.Mesh(near.points * 0.37 + [4e5, 5e6, 300], near.cells)
    K = fa.assemble(mesh, steel(mesh), device=device, dtype=np.float32)
    assert K.data.dtype == (K @ np.ones(K.shape[0])).dtype == np.float32
    assert relative_error(K, fa.reference.assemble_coo(mesh, steel(mesh))) < 1e-7
