import math

import numpy as np
import pytest
from samples import assert_matches_reference, box, curved, relative_error, varied

import fem_assembly as fa


@fa.form(velocity=(3,))
def advection_diffusion(test, trial, x, velocity, diffusivity=0.1):
    return diffusivity * (test.grad @ trial.grad) + test.value * (velocity @ trial.grad)


@pytest.mark.simulated
def test_unsymmetric_form(device):
    """On u = x, advection along x gives the integral of each test function."""
    mesh = box("tetra", (1, 1, 1))
    A = assert_matches_reference(mesh, advection_diffusion((2, 0, 0), 0), device=device)
    assert (A @ mesh.points[:, 0]).sum() == pytest.approx(2)
    assert abs(A @ np.ones(mesh.n_nodes)).max() < 1e-15


def test_elasticity_as_a_users_form(device):
    @fa.form
    def elasticity(test, trial, x, lam, mu):
        a, b = test.grad, trial.grad
        return lam * np.outer(a, b) + mu * np.outer(b, a) + mu * np.dot(a, b) * np.eye(3)

    mesh = curved(box("tetra10"))
    K = fa.assemble(mesh, elasticity(lam=0.3 / (1.3 * 0.4), mu=1 / 2.6), device=device)
    assert relative_error(K, fa.reference.assemble_coo(mesh, fa.Elasticity(1, 0.3))) < 1e-13


@pytest.mark.simulated
def test_position_fields_and_numpy_functions(device):
    @fa.form(wind=fa.Nodal((3,)), heat=fa.Nodal())
    def everything(test, trial, x, wind, heat, k, switch):
        a = np.where((x[0] > 0.4) & ~(x[1] > 0.7) | (switch > 1), np.sin(x[2]), np.exp(-k))
        b = np.maximum(np.linalg.norm(wind.value), 0.5) / (1 + heat.value**2) + abs(x[0]) ** 1.5
        drift = np.cross(wind.grad[0], np.sqrt(1 + x)) @ trial.grad * test.value
        drift += np.sum(heat.grad * test.grad) * trial.value / k
        return [[a * test.value * trial.value, 0], [drift, -b * test.grad[0] * trial.grad[1]]]

    mesh = curved(box("tetra", (1, 1, 1)))
    form = everything(np.cos(mesh.points[:, ::-1]), mesh.points[:, 1], varied(mesh), switch=0)
    assert_matches_reference(mesh, form, device=device)


def test_a_change_outside_the_function_takes_effect(device):
    number, listed = 1.0, [1.0]
    by_number = fa.form(lambda test, trial, x: number * test.value * trial.value)()
    by_list = fa.form(lambda test, trial, x: listed[0] * test.value * trial.value)()
    assembler = fa.Assembler(box("tetra", (1, 1, 1)), device)
    for value in (1.0, 3.0):
        number = listed[0] = value
        for form in (by_number, by_list):
            assert assembler.matrix(form).to_scipy().sum() == pytest.approx(value)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda test, trial, x: test.value * trial.gradient, "line .*no attribute 'gradient'"),
        (lambda test, trial, x: test.value * test.value, "one factor from `test`"),
        (lambda test, trial, x: test.value * trial.value + 1, "one factor from `test`"),
        (lambda test, trial, x: test.value, "one factor from `test`"),
        (lambda test, trial, x: np.sin(test.value) * trial.value, "one factor from `test`"),
        (lambda test, trial, x: 1.0, "one factor from `test`"),
        (lambda test, trial, x: test.grad * trial.value, r"square array, not shape \(3,\)"),
        (lambda test, trial, x: None, "must return real numbers"),
        (lambda test, trial, x: 1j * test.value * trial.value, "real numbers"),
        (lambda test, trial, x: test.value * trial.value if x[0] > 0 else 0, "np.where"),
        (lambda test, trial, x: math.sin(x[0]) * test.value * trial.value, "not math.sin"),
        (lambda test, trial, x: test.value * trial.value * x[3], "out of bounds"),
    ],
)
def test_mistakes_are_explained(function, message):
    with pytest.raises(fa.InputError, match=message):
        fa.assemble(box("tetra", (1, 1, 1)), fa.form(function)(), device="cpu")


def test_value_that_is_not_finite(device):
    @fa.form
    def root(test, trial, x, shift):
        return np.sqrt(x[0] - shift) * test.value * trial.value / shift

    assembler = fa.Assembler(box("tetra", (2, 1, 1)), device)
    with pytest.raises(fa.InputError, match=r"not finite in elements 0, 1, 2, 3, 4, 5$"):
        assembler.matrix(root(0.5))
    with pytest.raises(fa.InputError, match="no real value"):
        assembler.matrix(root(0))


def test_mistakes_in_declaring_and_calling():
    with pytest.raises(fa.InputError, match="test, trial, x"):
        fa.form(lambda u, v: u.value * v.value)
    with pytest.raises(fa.InputError, match="no coefficient speed"):
        fa.form(speed=(3,))(lambda test, trial, x, velocity: 0)
    with pytest.raises(fa.InputError, match="missing a required argument: 'velocity'"):
        advection_diffusion()
    with pytest.raises(fa.InputError, match="call the form"):
        fa.assemble(box("tetra"), advection_diffusion)
