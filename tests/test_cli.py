import contextlib
import json
import os
import subprocess
import sys

import meshio
import numpy as np
import pytest
import scipy.sparse
from matplotlib.image import imread
from samples import BRACKET, ROOT

import fem_assembly as fa
from fem_assembly.cli import main


@pytest.fixture
def command(capsys):
    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_default_run_as_a_module():
    arguments = [sys.executable, "-m", "fem_assembly", "meshes/bracket.msh", "--check"]
    run = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    for words in ("steel in SI units", "6,115 tetra", "5,376 x 5,376", "passed", "assemble"):
        assert words in run.stdout


def test_json_and_saved_matrix(command, device, tmp_path):
    path = tmp_path / "K.npz"
    options = "--young", 5, "--poisson", 0.2, "--device", device, "-o", path, "--check", "--json"
    status, out, err = command(BRACKET, *options)
    facts, expected = (
        json.loads(out),
        fa.reference.assemble_coo(fa.read_mesh(BRACKET), fa.Elasticity(5, 0.2)),
    )
    assert (status, err) == (0, "")
    assert (facts["nodes"], facts["elements"], facts["dofs"]) == (1792, 6115, 5376)
    assert (facts["device"], facts["nnz"]) == (device, expected.nnz)
    assert facts["trace"] == pytest.approx(expected.trace(), 1e-13)
    assert facts["frobenius"] == pytest.approx(np.linalg.norm(expected.data), 1e-13)
    assert 0 < facts["relative_error"] < 1e-13
    assert {"read", "connectivity", "assemble", "check"} <= facts["seconds"].keys()
    assert abs(scipy.sparse.load_npz(path) - expected).max() < 1e-13


def test_form_order_and_materials_by_region(command):
    options = (
        "--form",
        "lumped-mass",
        "--order",
        2,
        "--density",
        "aluminium=2700",
        "--density",
        7850,
    )
    facts, mesh = json.loads(command(BRACKET, *options, "--json")[1]), fa.read_mesh(BRACKET)
    mass = fa.reference.assemble_coo(mesh, fa.Mass({"steel": 7850, "aluminium": 2700})).sum()
    assert facts["nodes"] == mesh.to_quadratic().n_nodes
    assert facts["trace"] == pytest.approx(mass, 1e-12)


def test_a_plain_value_for_the_remaining_elements_adds_no_region(command, tmp_path):
    command(BRACKET, "--young", "aluminium=70e9", "--young", 210e9, "-o", tmp_path / "mesh.vtu")
    assert set(fa.read_mesh(tmp_path / "mesh.vtu").regions) == {1, 2}


def test_failed_check_exits_1(command, monkeypatch):
    right = fa.reference.assemble_coo
    monkeypatch.setattr(fa.reference, "assemble_coo", lambda *job: right(*job) * (1 + 1e-11))
    status, out, _ = command(BRACKET, "--check")
    assert status == 1
    assert "FAILED" in out


def test_whole_job(command, device, tmp_path):
    result, picture = tmp_path / "result.vtu", tmp_path / "result.png"
    loads = "--pressure", "load=1e5", "--traction", "load=-1e3,0,0", "--gravity", "-9.81,0,0"
    outputs = "-o", result, "--plot", picture, "--json"
    status, out, err = command(
        BRACKET, "--fix", "clamp", *loads, "--modes", 2, "--device", device, *outputs
    )
    assert (status, err) == (0, "")

    assembler = fa.Assembler(fa.read_mesh(BRACKET), device)
    K, M = assembler.matrix(fa.Elasticity(210e9, 0.3)), assembler.matrix(fa.Mass(7850))
    loads = (
        fa.Pressure("load", 1e5),
        fa.Traction("load", (-1e3, 0, 0)),
        fa.Gravity(7850, (-9.81, 0, 0)),
    )
    f = sum(map(assembler.vector, loads))
    u, facts = fa.solve(K, f, [fa.Fix("clamp")]), json.loads(out)
    assert facts["compliance"] == pytest.approx(f @ u, 1e-12)
    assert facts["frequencies"] == pytest.approx(fa.modes(K, M, [fa.Fix("clamp")], 2)[0], 1e-12)
    saved = meshio.read(result).point_data
    np.testing.assert_array_equal(saved["displacement"].ravel(), u)
    assert saved["von_mises"].max() == facts["max_von_mises"]
    assert saved["mode_2"].shape == (1792, 3)
    assert imread(picture)[..., :3].std() > 0.1


def test_heat_job_with_prescribed_values(command):
    options = "--form", "diffusion", "--fix", "root=20", "--flux", "tip=500", "--json"
    facts = json.loads(command(ROOT / "meshes/beam.msh", *options)[1])
    assert (facts["min_temperature"], facts["max_temperature"]) == pytest.approx((20, 30))


def test_plot_of_the_pattern(command, tmp_path):
    assert command(BRACKET, "--plot", tmp_path / "pattern.png")[0] == 0
    assert imread(tmp_path / "pattern.png")[..., :3].std() > 0.05


def test_the_mesh_is_never_overwritten(command, tmp_path):
    path = tmp_path / "mesh.vtu"
    fa.read_mesh(BRACKET).write(path)
    assert "overwritten" in command(path, "-o", path)[2]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal():
    reader, terminal = os.openpty()
    arguments = [sys.executable, "-m", "fem_assembly", "meshes/beam.msh", "--device", "cpu"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        arguments, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=terminal, env=environment
    ):
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(reader, 4096):
                shown += chunk
    assert b"compiling kernels" in shown


def test_info(command):
    status, out, _ = command(BRACKET, "--info")
    assert status == 0
    assert "aluminium (2,253 elements)" in out
    assert json.loads(command(BRACKET, "--info", "--json")[1])["pieces"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "MESH"),
        (["missing.msh"], "missing.msh"),
        (["\x1b[2J.msh"], r"\x1b[2J.msh"),
        ([ROOT / "README.md"], "README.md"),
        ([BRACKET, "--young", "soft"], "'soft' is not a number"),
        ([BRACKET, "--poisson", 0.5], "below 0.5"),
        ([BRACKET, "--young", "stel=1"], "no region 'stel'"),
        ([BRACKET, "--young", "steel=1"], "no value for elements"),
        ([BRACKET, "--young", 1, "--young", 2], "given twice"),
        ([BRACKET, "--density", 1], "no effect"),
        ([BRACKET, "-o", "K.txt"], ".npz"),
        ([BRACKET, "-o", "nowhere/K.npz"], "no folder nowhere"),
        ([BRACKET, "--pressure", "load=1"], "not supported"),
        ([BRACKET, "--fix", "clmap"], "no group 'clmap'"),
        ([BRACKET, "--fix", "clamp=soon"], "'soon' is not a number"),
        ([BRACKET, "--fix", "clamp", "--pressure", 5], "GROUP=VALUE"),
        ([BRACKET, "--fix", "clamp", "--gravity", "9.81"], "three numbers"),
        ([BRACKET, "--fix", "clamp", "--flux", "load=1"], "does not apply"),
        ([BRACKET, "--fix", "clamp", "--form", "mass"], "no such solution"),
        ([BRACKET, "--info", "--check"], "assembles nothing"),
    ],
)
def test_bad_input_exits_2_with_one_message(command, arguments, message):
    status, out, err = command(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_help_and_version(command):
    assert command("--version") == (0, f"fem-assembly {fa.__version__}\n", "")
    assert "--check" in command("--help")[1]
