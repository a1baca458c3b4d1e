"""Checks of `to_petsc`. `test_petsc_handoff.py` starts them."""

import numpy as np
import pytest
from rank_cases import COMM, DEVICE, TETS, Case, run_checks, scattered
from samples import varied

import fem_assembly as fa

CASES = Case(TETS), Case(TETS, scattered(TETS))  # in the second, rank 0 of 3 owns no node
X = np.random.default_rng(3).random((TETS.n_nodes, 3))


def product(A, values):
    x, y = A.createVecs()
    x.setArray(values.ravel())
    A.mult(x, y)
    return y.array.copy()


def assert_exactly_preallocated(A, nnz):
    info = A.getInfo()
    assert (info["nz_allocated"], info["nz_used"], info["mallocs"]) == (nnz, nnz, 0)


def assert_null_space(A, count):
    vectors = A.getNearNullSpace().getVecs()
    gram = [[a.dot(b) for a in vectors] for b in vectors]
    np.testing.assert_allclose(gram, np.eye(count), atol=1e-14)
    size = A.norm()
    for vector in vectors:
        assert abs(product(A, vector.array_r)).max(initial=0) < 1e-14 * size


def check_unsymmetric_values_and_their_update():
    Ke = varied(TETS, shape=(12, 12))
    for case in CASES:
        K = case.asm.matrix(Ke[case.elements])
        A, expected = K.to_petsc(), case.serial.matrix(Ke)
        assert (A.getSize(), A.getBlockSize()) == (expected.shape, 3)
        case.assert_same_vector(product(A, X[case.owned]), expected @ X.ravel())
        A.zeroRows(range(*A.getOwnershipRange()))
        assert case.asm.matrix(Ke[case.elements] ** 2, out=K).to_petsc(out=A) is A
        case.assert_same_vector(product(A, X[case.owned]), case.serial.matrix(Ke**2) @ X.ravel())
        assert_exactly_preallocated(A, expected.nnz)


def check_near_null_spaces():
    for case in CASES:
        E = varied(TETS)[case.elements]
        assert_null_space(case.asm.matrix(fa.Elasticity(E, 0.3)).to_petsc(), 6)
        laplacians = np.tile(4 * np.eye(4) - 1, (len(E), 1, 1))
        assert_null_space(case.asm.matrix(laplacians).to_petsc(), 1)


def check_a_serial_matrix():
    far = fa.Mesh(TETS.points + 1e6, TETS.cells)
    K = fa.assemble(far, fa.Elasticity(varied(TETS), 0.3), device=DEVICE)
    A = K.to_petsc()
    assert A.comm.size == 1
    assert_null_space(A, 6)
    K *= 2
    assert K.to_petsc(out=A) is A
    np.testing.assert_array_equal(A.getValuesCSR()[2], K.to_scipy("csr").data)
    assert_exactly_preallocated(A, K.nnz)


def check_a_foreign_out_is_refused():
    whole, pieces = (c.asm.matrix(varied(TETS, shape=(4, 4))[c.elements]) for c in CASES)
    wide = CASES[0].asm.matrix(varied(TETS, shape=(12, 12))[CASES[0].elements])
    for out in [wide.to_petsc(), whole, *[pieces.to_petsc()] * (COMM.size > 1)]:
        with pytest.raises(fa.InputError, match="`out` must come from `to_petsc`"):
            whole.to_petsc(out=out)


run_checks(globals())
