from copy import deepcopy

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from samples import box, random_tets, relative_error, steel, values_of, varied

import fem_assembly as fa

simulated = pytest.mark.simulated


def unsymmetric(device, components=3):
    mesh = random_tets(0, 11, n_unused=1)
    Ke = varied(mesh, -1, 1, (4 * components, 4 * components))
    return fa.assemble(mesh, Ke, device=device), fa.reference.assemble_coo(mesh, Ke).toarray()


@simulated
@pytest.mark.parametrize("components", [1, 3, 4])
def test_product_and_diagonal(device, components):
    K, dense = unsymmetric(device, components)
    x, b = np.random.default_rng(0).normal(size=(2, K.shape[0]))
    assert isinstance(K @ x, np.ndarray)
    np.testing.assert_allclose(K @ x, dense @ x, atol=1e-13)
    np.testing.assert_allclose(K.matvec(x, add=b), dense @ x + b, atol=1e-13)
    np.testing.assert_allclose(K.diagonal(), dense.diagonal(), atol=1e-14)


def test_product_into_any_array(device):
    K, dense = unsymmetric(device)
    x, b = np.random.default_rng(0).normal(size=(2, K.shape[0]))
    expected = dense @ x + b
    for choose in (lambda x, b: x, lambda x, b: b, lambda x, b: np.empty(2 * len(x))[::2]):
        inputs = x.copy(), b.copy()
        out = choose(*inputs)
        assert K.matvec(inputs[0], add=inputs[1], out=out) is out
        np.testing.assert_allclose(out, expected, atol=1e-13)
    several = np.column_stack([x, b])
    np.testing.assert_allclose(K @ several, dense @ several, atol=1e-13)
    with pytest.raises(fa.InputError, match="must have shape"):
        K @ x[1:]
    with pytest.raises(fa.InputError, match="array of float64"):
        K.matvec(x, out=b.astype(np.float32))


def test_as_an_operator_in_scipy(device):
    mesh = box("tetra")
    M = fa.assemble(mesh, fa.Mass(varied(mesh)), device=device)
    x = np.arange(M.shape[0], dtype=float)
    solution, failure = scipy.sparse.linalg.cg(M, M @ x, rtol=1e-12)
    assert not failure
    np.testing.assert_allclose(solution, x, atol=1e-8)


@simulated
@pytest.mark.parametrize("format", ["bsr", "csr", "csc", "coo"])
def test_to_scipy_shares_nothing(device, format):
    K, dense = unsymmetric(device)
    first = K.to_scipy(format)
    assert first.format == format
    first.data[:] = 0
    first.eliminate_zeros()
    np.testing.assert_allclose(K.to_scipy(format).toarray(), dense, atol=1e-14)


def test_to_scipy_without_a_copy(device):
    K, _ = unsymmetric(device)
    assert np.shares_memory(
        K.to_scipy("csr", copy=False).indices, K.to_scipy("csr", copy=False).indices
    )
    if device == "cpu":
        assert np.shares_memory(K.to_scipy(copy=False).data, K.data)


@pytest.mark.filterwarnings("ignore:Sparse")  # PyTorch's own notices
@pytest.mark.parametrize("layout", ["csr", "bsr"])
def test_to_torch(device, layout):
    pytest.importorskip("torch")
    K, dense = unsymmetric(device)
    tensor = K.to_torch(layout)
    assert tensor.device.type == device
    K *= 2
    factor = 2 if layout == "bsr" else 1
    np.testing.assert_allclose(tensor.cpu().to_dense().numpy(), factor * dense, atol=1e-13)


def test_matrices_on_one_pattern_combine(device):
    mesh = box("tetra")
    assembler = fa.Assembler(mesh, device)
    K, M = (
        assembler.matrix(fa.Elasticity(varied(mesh), 0.3)),
        assembler.matrix(fa.Mass(varied(mesh))),
    )
    assert K.indices is M.indices
    k, m, data = K.to_scipy(), M.to_scipy(), K.data
    assert relative_error(K + np.float64(0.25) * M, k + 0.25 * m) == 0
    assert relative_error(-K - M / 2, -k - m / 2) == 0
    copy = K.copy()
    assert relative_error(deepcopy(K) + K, 2 * k) == 0
    K += M
    K *= 2
    K -= M
    assert K.data is data
    assert relative_error(K, 2 * (k + m) - m) == 0
    assert relative_error(copy, k) == 0
    with pytest.raises(fa.InputError, match="differ in mesh"):
        K + unsymmetric(device)[0]
    with pytest.raises(TypeError):
        K * M


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("K.npz", scipy.sparse.load_npz),
        ("K é.NPZ", scipy.sparse.load_npz),
        ("K.mtx", scipy.io.mmread),
    ],
)
def test_saved_matrix_opens_with_the_same_bits(device, tmp_path, name, load):
    K, _ = unsymmetric(device)
    K.save(tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path / name).toarray(), K.to_scipy().toarray())
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(file, *_, **__):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    mesh, path = box("tetra"), tmp_path / "K.npz"
    K = fa.assemble(mesh, steel(mesh))
    K.save(path)
    monkeypatch.setattr(scipy.sparse, "save_npz", fill_the_disk)
    with pytest.raises(OSError, match=r"No space left.*K\.npz"):
        K.save(path)
    assert list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(scipy.sparse.load_npz(path).data, values_of(K))
    with pytest.raises(fa.InputError, match=r"\.npz or \.mtx"):
        K.save(tmp_path / "K.txt")
