import numpy as np
import pytest
from samples import box, steel

import fem_assembly as fa


def plane(axis, position):
    return lambda x: x[:, axis] == position


@pytest.mark.simulated
def test_applied_in_place_with_pattern_and_symmetry_kept(device):
    plain = box("tetra", (1, 1, 1))
    mesh = fa.Mesh(np.vstack([plain.points, [3, 3, 3]]), plain.cells)
    K = fa.assemble(mesh, steel(mesh), device=device)
    before, load = K.to_scipy(), np.random.default_rng(0).normal(size=27) * 1e9
    f = load.copy()
    fa.apply_constraints(K, f, [fa.Fix(plane(0, 0)), fa.Fix(plane(0, 1), (0.1, -0.2), "zx")])
    after = K.to_scipy()
    np.testing.assert_array_equal(after.indices, before.indices)
    np.testing.assert_allclose(after.toarray(), after.toarray().T, atol=1e-4)
    assert np.linalg.cond(after.toarray()) < 100

    u, x = np.linalg.solve(after.toarray(), f).reshape(-1, 3), mesh.points[:, 0]
    assert not u[x != 1].any()
    np.testing.assert_allclose(u[x == 1][:, [2, 0]], [[0.1, -0.2]] * 4)
    free = 3 * np.flatnonzero(x == 1) + 1
    np.testing.assert_allclose((before @ u.ravel())[free], load[free], 1e-12)


def test_values_by_node_or_by_function(device):
    mesh = box("tetra", distortion=0.1)
    K, field = (
        fa.assemble(mesh, fa.Elasticity(np.ones(48), 0.3), device=device),
        mesh.points[:, ::-1],
    )
    skin = np.flatnonzero((mesh.points % 1 == 0).any(axis=1))[::-1]
    for constraints in (
        fa.Fix(skin, field[skin]),
        [fa.Fix(skin, lambda x: x[:, ::-1])],
        [fa.Fix(skin, field[skin, c], [c]) for c in range(3)],
    ):
        np.testing.assert_allclose(
            fa.solve(K, np.zeros(81), constraints), field.ravel(), atol=1e-14
        )


def test_reaction_balances_the_load(device):
    mesh = box("tetra")
    assembler = fa.Assembler(mesh, device)
    K, f = assembler.matrix(steel(mesh)), assembler.vector(fa.BodyForce((1, 2, 3)))
    u = fa.solve(K, f, [fa.Fix(plane(0, 0))])
    assert fa.reaction(K, u, f, plane(0, 0)) == pytest.approx([-1, -2, -3])


@pytest.mark.parametrize(
    ("constraints", "f", "message"),
    [
        ([fa.Fix([0, 1]), fa.Fix([1, 2], 1e-20, "y")], np.zeros(24), "different values .* node 1$"),
        ([fa.Fix([0, 0], [1, 2], "x")], np.zeros(24), "different values"),
        ([fa.Fix([0], components="w")], np.zeros(24), "components 'w'"),
        ([fa.Fix([0], components="")], np.zeros(24), "components ''"),
        ([fa.Fix([0], (1, 2))], np.zeros(24), r"shape \(3,\)"),
        ([fa.Fix([0], np.inf)], np.zeros(24), "finite"),
        ([fa.Fix(plane(0, 7))], np.zeros(24), "selects no node"),
        (["clamp"], np.zeros(24), "must be a Fix"),
        ([fa.Fix([0])], np.zeros(23), r"shape \(24,\)"),
        ([fa.Fix([0])], np.zeros(24, int), "writable array of floats"),
        ([fa.Fix([0])], [0.0] * 24, "writable array of floats"),
    ],
)
def test_bad_constraints_change_nothing(device, constraints, f, message):
    mesh = box("tetra", (1, 1, 1))
    K = fa.assemble(mesh, steel(mesh), device=device)
    before = K.to_scipy()
    with pytest.raises(fa.InputError, match=message):
        fa.apply_constraints(K, f, constraints)
    np.testing.assert_array_equal(K.to_scipy().data, before.data)
