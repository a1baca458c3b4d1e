"""One matrix of more than 2^31 values on the GPU, verified."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import fem_assembly as fa

from .measure import Row, milliseconds
from .workloads import cube_of


def huge() -> Iterator[Row]:
    import cupy

    cupy.get_default_memory_pool().free_all_blocks()
    if cupy.cuda.Device().mem_info[0] < 60e9:
        yield {"skipped": "needs 60 GB of GPU memory"}
        return
    mesh = _grid(255)
    assembler = fa.Assembler(mesh, "cuda")
    E = cupy.random.default_rng(0).uniform(0.5, 2, mesh.n_elements)
    form = fa.Elasticity(E, 0.3)
    K = assembler.matrix(form)
    again = milliseconds(partial(assembler.matrix, form, out=K))
    assert K.nnz > 2**31
    offsets = cupy.asarray(mesh.points) - 0.5
    motions = [cupy.cross(axis, offsets) + axis for axis in cupy.eye(3)]
    rigid = max(float(abs(K @ u.ravel()).max()) for u in motions) / K.diagonal().max()
    rows = _error_of_sampled_rows(K, E)
    assert max(rigid, rows) < 1e-13
    errors = {"rigid motions' force": float(rigid), "sampled rows' error": rows}
    yield {"tets": mesh.n_elements, "values": K.nnz, "again, ms": again} | errors


def _grid(n: int) -> fa.Mesh:
    """n^3 cubes of six tetrahedra, with the nodes moved at random."""
    unit, strides = cube_of("tetra", 1), np.array([(n + 1) ** 2, n + 1, 1], np.int32)
    steps = unit.points.astype(np.int32)[unit.cells["tetra"]] @ strides
    origins = np.arange((n + 1) ** 3, dtype=np.int32).reshape((n + 1,) * 3)[:n, :n, :n].ravel()
    points = np.indices((n + 1,) * 3, dtype=float).reshape(3, -1).T
    points = (points + np.random.default_rng(0).uniform(-0.1, 0.1, points.shape)) / n
    return fa.Mesh(points, (origins[:, None, None] + steps).reshape(-1, 4))


def _error_of_sampled_rows(K: fa.BlockMatrix, E: np.ndarray) -> float:
    """Against the reference on the elements round some nodes, the very last among them."""
    import cupy

    mesh, worst = K.mesh, 0.0
    nodes = np.linspace(0, mesh.n_nodes - 1, 200).astype(int)
    is_sampled = cupy.zeros(mesh.n_nodes, bool)
    is_sampled[nodes] = True
    elements = cupy.flatnonzero(is_sampled[cupy.asarray(mesh.cells["tetra"])].any(axis=1))
    used, cells = np.unique(mesh.cells["tetra"][elements.get()], return_inverse=True)
    patch = fa.Mesh(mesh.points[used], cells.reshape(-1, 4))
    expected = fa.reference.assemble_coo(patch, fa.Elasticity(E[elements], 0.3)).tobsr((3, 3))
    expected.sort_indices()
    for node, row in zip(nodes, np.searchsorted(used, nodes), strict=True):
        ours, theirs = (
            slice(*K.indptr[node : node + 2].get()),
            slice(*expected.indptr[row : row + 2]),
        )
        assert np.array_equal(K.indices[ours].get(), used[expected.indices[theirs]])
        difference = K.data[ours].get() - expected.data[theirs]
        worst = max(
            worst, float(np.linalg.norm(difference) / np.linalg.norm(expected.data[theirs]))
        )
    return worst
