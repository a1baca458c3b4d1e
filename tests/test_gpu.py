"""What only a real GPU can show."""

import re

import numpy as np
import pytest
from samples import BRACKET, box, relative_error, steel, values_of, varied

import fem_assembly as fa


def test_auto_chooses_the_gpu_and_agrees_with_the_cpu(cupy):
    mesh = fa.read_mesh(BRACKET).refine().refine()
    K = fa.assemble(mesh, steel(mesh))
    assert K.device == "cuda"
    assert isinstance(K.data, cupy.ndarray)
    assert relative_error(K, fa.assemble(mesh, steel(mesh), device="cpu").to_scipy()) < 1e-13


def libraries(cupy, name):
    if name == "torch":
        torch = pytest.importorskip("torch")
        return lambda array: torch.as_tensor(array, device="cuda")
    if name == "numba":
        from numba import cuda

        return cuda.to_device
    return (
        cupy.asarray if name == "cupy" else lambda array: cupy.asfortranarray(cupy.asarray(array))
    )


@pytest.mark.parametrize("library", ["cupy", "fortran", "torch", "numba"])
def test_device_arrays_in_and_out(cupy, device, library):
    on_gpu, mesh = libraries(cupy, library), box("tetra", distortion=0.1)
    assembler, E, Ke = fa.Assembler(mesh, device), varied(mesh), varied(mesh, shape=(12, 12))
    assert relative_error(assembler.matrix(on_gpu(Ke)), assembler.matrix(Ke).to_scipy()) == 0
    K = assembler.matrix(fa.Elasticity(on_gpu(E), 0.3), points=on_gpu(2 * mesh.points))
    assert relative_error(K, 2 * fa.reference.assemble_coo(mesh, fa.Elasticity(E, 0.3))) < 1e-13

    u = 0.1 * np.sin(mesh.points).ravel()
    out = on_gpu(0 * u)
    assert K.matvec(on_gpu(u), out=out) is out
    np.testing.assert_array_equal(cupy.asarray(out).get(), K @ u)
    force = assembler.vector(fa.NeoHookean(E, 0.3, on_gpu(u)))
    for result, expected in [
        (K @ on_gpu(u), K @ u),
        (force, assembler.vector(fa.NeoHookean(E, 0.3, u))),
    ]:
        assert isinstance(result, cupy.ndarray)
        np.testing.assert_array_equal(result.get(), expected)


def test_device_vectors_through_a_whole_analysis(cupy, device):
    mesh, root = fa.read_mesh(BRACKET).refine(), [fa.Fix("clamp", 1e-5)]
    assembler, material = fa.Assembler(mesh, device), steel(mesh)
    K, f = assembler.matrix(material), assembler.vector(fa.Pressure("load", 1e5))
    u, on_gpu = fa.solve(K, f, root), fa.solve(K, cupy.asarray(f), root)
    np.testing.assert_array_equal(on_gpu.get(), u)
    peak = fa.von_mises(fa.stress(assembler, material, on_gpu)).get()
    np.testing.assert_allclose(peak, fa.von_mises(fa.stress(assembler, material, u)), 1e-12)
    load = cupy.asarray(f)
    fa.apply_constraints(K.copy(), f, root)
    fa.apply_constraints(K, load, root)
    np.testing.assert_array_equal(load.get(), f)


def test_work_follows_cupys_current_stream(cupy):
    mesh = box("tetra")
    assembler, E = fa.Assembler(mesh), cupy.ones(mesh.n_elements)
    expected = 3 * values_of(assembler.matrix(fa.Elasticity(E, 0.3)))
    busy = cupy.ones(1 << 27)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(100):
            busy *= 1.0
        E *= 3
        K = assembler.matrix(fa.Elasticity(E, 0.3))
    np.testing.assert_allclose(values_of(K), expected, atol=1e-14)


def test_work_follows_torchs_current_stream(cupy):
    torch, mesh = pytest.importorskip("torch"), box("tetra")
    assembler, E = (
        fa.Assembler(mesh),
        torch.ones(mesh.n_elements, dtype=torch.float64, device="cuda"),
    )
    expected = 3 * values_of(assembler.matrix(fa.Elasticity(E, 0.3)))
    busy = torch.ones(1 << 28, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(100):
            busy *= 1.0
        E *= 3
        K = assembler.matrix(fa.Elasticity(E, 0.3))
    np.testing.assert_allclose(values_of(K), expected, atol=1e-14)


def test_to_cupy_and_cupys_solvers(cupy, device):
    from cupyx.scipy.sparse.linalg import cg

    mesh = box("tetra")
    M = fa.assemble(mesh, fa.Mass(varied(mesh)), device=device)
    np.testing.assert_array_equal(M.to_cupy().toarray().get(), M.to_scipy().toarray())
    x = cupy.arange(M.shape[0], dtype=float)
    solution, failure = cg(M, M @ x, rtol=1e-12)
    assert not failure
    assert float(abs(solution - x).max()) < 1e-8


@pytest.mark.parametrize("megabytes", [4, 12, 24, 40, 60, 100])
def test_running_out_of_memory_says_how_much_was_needed(cupy, megabytes):
    mesh, pool = fa.read_mesh(BRACKET).refine().refine(), cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(pool.total_bytes() + megabytes * 10**6)
    try:
        with pytest.raises(fa.DeviceError, match="out of GPU memory") as caught:
            fa.assemble(mesh, steel(mesh))
    finally:
        pool.set_limit(0)
    assert re.search(r"needed [\d.,]+ MB", str(caught.value))
