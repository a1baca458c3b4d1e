"""Checks of the distributed assembler against the serial one. `test_ranks.py` starts them."""

import os
import tempfile
from pathlib import Path

import numba
import numpy as np
import pytest
from rank_cases import COMM, DEVICE, TETS, Case, at, run_checks, scattered, slabs, with_groups
from samples import BRACKET, UNIT_TET, box, mixed, varied

import fem_assembly as fa
from fem_assembly import mpi

WHOLE, SLABS = Case(TETS), Case(TETS, slabs(TETS))
CASES = WHOLE, SLABS, Case(TETS, scattered(TETS))
LAST = COMM.size - 1
STEEL = fa.Elasticity({1: 70e9, "right": 210e9}, 0.3)
SHIFT = 0.02 * np.sin(5 * TETS.points[:, ::-1])


def raises(error, message):
    return pytest.raises(error, match=message)


def check_each_node_has_one_owner():
    for case in CASES:
        assert sorted(np.concatenate(COMM.allgather(case.asm.owned_ids))) == list(case.ids)
        assert case.asm.owned_ids.dtype == np.int64
        assert case.asm.device == DEVICE


def check_coefficients_and_moved_points():
    E, points = varied(TETS), TETS.points + SHIFT
    for case in CASES:
        K = case.asm.matrix(STEEL)
        case.assert_same_matrix(K, case.serial.matrix(STEEL))
        form = fa.Elasticity(E[case.elements], 0.3)
        assert case.asm.matrix(form, points=points[case.nodes], out=K) is K
        expected = case.serial.matrix(fa.Elasticity(E, 0.3), points=points)
        case.assert_same_matrix(K, expected)
        case.assert_same_vector(K.diagonal(), expected.diagonal())
        assert K.norm() == pytest.approx(np.linalg.norm(expected.to_scipy().data), rel=1e-14)


def check_a_users_form_of_a_nodal_field():
    @fa.form(velocity=fa.Nodal((3,)))
    def advection(test, trial, x, velocity):
        return test.value * (velocity.value @ trial.grad)

    for case in CASES:
        K = case.asm.matrix(advection(SHIFT[case.nodes].ravel()))
        case.assert_same_matrix(K, case.serial.matrix(advection(SHIFT)))


def check_element_arrays_on_a_mixed_mesh():
    mesh = mixed()
    wide = varied(mesh, shape=(8, 8))

    def arrays(owner, elements):
        ends = np.cumsum([len(cells) for cells in owner.cells.values()])
        parts = zip(owner.cells.items(), np.split(wide[elements], ends[:-1]), strict=True)
        return {name: a[:, : c.shape[1], : c.shape[1]] for (name, c), a in parts}

    for case in Case(mesh), Case(mesh, slabs(mesh)):
        own = arrays(case.piece, case.elements) if case.piece else None
        case.assert_same_matrix(case.asm.matrix(own), case.serial.matrix(arrays(mesh, ...)))
        push = fa.Pressure(lambda x: x[:, 2] > 0.4, lambda x: 1 + x[:, 0])
        case.assert_same_vector(case.asm.vector(push), case.serial.vector(push))


def check_loads():
    loads = [
        fa.Gravity({1: 2700, "right": 7850}, (0, 0, -9.81)),
        fa.Pressure(1, lambda x: 1 + x[:, 1]),
        fa.Pressure(lambda x: x[:, 0] < 0.8, 2.0),  # also selects the corners of cuts
        fa.Traction("middle", (1, 2, 3)),  # between elements, and between pieces
        fa.Traction("right", (1, 0, 0)),
        fa.HeatFlux("root", 5.0),
        fa.PointLoad(at(0, 0.5), lambda x: x),
    ]
    points, fe = TETS.points + SHIFT, varied(TETS, shape=(4,))
    for case in CASES:
        for load in loads:
            own = case.asm.vector(load, points=points[case.nodes])
            case.assert_same_vector(own, case.serial.vector(load, points=points))
        case.assert_same_vector(case.asm.vector(fe[case.elements]), case.serial.vector(fe))


def check_corner_triangles_load_the_edge_nodes_of_a_quadratic_mesh():
    mesh = with_groups(box("tetra10", (2, 2, 2)))
    for case in Case(mesh), Case(mesh, scattered(mesh)):
        case.assert_same_vector(
            case.asm.vector(fa.Pressure(1, 3)), case.serial.vector(fa.Pressure(1, 3))
        )


def check_constraints():
    shared = [fa.Fix("root"), fa.Fix(1, lambda x: 0.01 * x[:, 1], "x")]
    is_picked = at(0, 0.5)(TETS.points)
    for case in CASES:
        K, expected = case.asm.matrix(STEEL), case.serial.matrix(STEEL)
        load = 1e9 * SHIFT.ravel()
        f = case.asm.distribute(load.reshape(-1, 3)[case.nodes])
        own = np.flatnonzero(is_picked[case.nodes])
        mpi.apply_constraints(K, f, [*shared, fa.Fix(own, SHIFT[case.nodes][own])])
        fa.apply_constraints(expected, load, [*shared, fa.Fix(is_picked, SHIFT[is_picked])])
        case.assert_same_matrix(K, expected)
        case.assert_same_vector(f, load)


def check_results_map_back():
    for case in CASES:
        own = case.asm.distribute(SHIFT[case.nodes])
        np.testing.assert_array_equal(own, SHIFT[case.owned].ravel())
        np.testing.assert_array_equal(case.asm.collect(own), SHIFT[case.nodes].ravel())


def check_ranks_that_own_no_node():
    mesh = fa.Mesh(UNIT_TET, [[0, 1, 2, 3]], regions={"all": [0]})
    form = fa.Elasticity({"all": 210e9}, 0.3)
    case = Case(mesh, np.array([LAST]))
    assert len(case.asm.owned_ids) == 4 * (COMM.rank == LAST)
    K, expected, push = case.asm.matrix(form), case.serial.matrix(form), fa.Pressure(at(2, 0), 1)
    f, load = case.asm.vector(push), case.serial.vector(push)
    mpi.apply_constraints(K, f, fa.Fix(at(0, 1), 1e-12))
    fa.apply_constraints(expected, load, fa.Fix(at(0, 1), 1e-12))
    case.assert_same_matrix(K, expected)
    case.assert_same_vector(f, load)


def check_a_file_on_part_of_the_ranks():
    half = COMM.Split(COMM.rank % 2)
    asm = mpi.DistributedAssembler(BRACKET, DEVICE, comm=half)
    form = fa.Elasticity({"steel": 210e9, "aluminium": 70e9}, 0.3)
    whole, expected = (
        asm.matrix(form).gather(),
        fa.assemble(BRACKET, form, device=DEVICE).to_scipy(),
    )
    if half.rank == 0:
        assert np.linalg.norm((whole - expected).data) <= 1e-14 * np.linalg.norm(expected.data)
    assert len(asm.owned_ids) == pytest.approx(expected.shape[0] / 3 / half.size, rel=0.2)


def check_threads_fit_the_cores():
    cores = set().union(*COMM.allgather(os.sched_getaffinity(0)))
    assert COMM.allreduce(numba.get_num_threads()) <= max(len(cores), COMM.size)


def check_a_bad_element_stops_every_rank():
    E = varied(TETS)
    E[77] = -1
    with pytest.raises(fa.InputError) as serial:
        WHOLE.serial.matrix(fa.Elasticity(E, 0.3))
    with pytest.raises(fa.InputError) as distributed:
        WHOLE.asm.matrix(fa.Elasticity(E[WHOLE.elements], 0.3))
    assert str(distributed.value) == str(serial.value)
    assert "element 77 (id 1077 in the file)" in str(serial.value)

    cells = TETS.cells["tetra"].copy()
    cells[77, 0] = cells[77, 1]
    holders = slabs(TETS)
    flat = Case(fa.Mesh(TETS.points, cells), holders)
    number = np.count_nonzero(holders[:77] == holders[77])
    with raises(fa.MeshError, f"in element {number} of rank {holders[77]}'s piece"):
        flat.asm.matrix(fa.Elasticity(abs(E)[flat.elements], 0.3))


def check_a_bad_file_stops_every_rank():
    with raises(fa.MeshError, "absent.msh: there is no such file"):
        mpi.DistributedAssembler("absent.msh", DEVICE)
    with tempfile.TemporaryDirectory() as folder, raises(fa.MeshError, "cut.msh"):
        Path(folder, "cut.msh").write_bytes(BRACKET.read_bytes()[:5000])
        own = Path(folder, "cut.msh") if COMM.rank == LAST else SLABS.piece
        mpi.DistributedAssembler(own, DEVICE, pieces=True)


def check_bad_input_on_one_rank_stops_every_rank():
    class LocalError(Exception):
        """It cannot be pickled."""

    def where(x):
        if COMM.rank == LAST:
            raise LocalError("only here")
        return x[:, 0] > 0

    asm, is_last = SLABS.asm, COMM.rank == LAST
    with raises(fa.FemAssemblyError, "LocalError: only here"):
        asm.vector(fa.Pressure(where, 1))
    with raises(fa.InputError, "one for each of the"):
        asm.matrix(fa.Elasticity(np.ones(len(SLABS.elements) + is_last), 0.3))
    with raises(fa.MeshError, "points must have shape"):
        asm.matrix(STEEL, points=TETS.points[SLABS.nodes][int(is_last) :])
    with raises(fa.InputError, "`out` must be"):
        asm.matrix(STEEL, out=WHOLE.asm.matrix(STEEL))
    with raises(fa.InputError, "vector must have a row"):
        asm.collect(np.ones(3 * len(asm.owned_ids) + is_last))
    with raises(fa.InputError, "f must be this rank's"):
        mpi.apply_constraints(asm.matrix(STEEL), np.ones(3 * len(asm.owned_ids) + is_last), [])
    with raises(fa.InputError, "device must be"):
        mpi.DistributedAssembler(SLABS.piece, "tpu" if is_last else DEVICE, pieces=True)
    with raises(fa.MeshError, "global id of each node"):
        mpi.DistributedAssembler(TETS if is_last else None, DEVICE, pieces=True)
    with raises(fa.InputError, "rank 0 must have the mesh"):
        mpi.DistributedAssembler(None, DEVICE)


def check_mistakes_that_the_serial_assembler_refuses():
    for case in WHOLE, SLABS:
        asm = case.asm
        with raises(fa.InputError, "selects no node"):
            asm.vector(fa.PointLoad(at(0, 9), (1, 0, 0)))
        with raises(fa.InputError, "selects no face on the surface"):
            asm.vector(fa.Traction(at(0, 0.5), (1, 0, 0)))
        with raises(fa.InputError, "'middle' has faces between two elements"):
            asm.vector(fa.Pressure("middle", 1))
        with raises(fa.MeshError, "no group 'top'"):
            asm.vector(fa.Pressure("top", 1))
        with raises(fa.InputError, "E has no value for elements"):
            asm.matrix(fa.Elasticity({"right": 1}, 0.3))
        with raises(fa.InputError, "does not define a matrix"):
            asm.matrix(fa.Pressure(1, 1))
        node = case.ids[at(0, 0)(TETS.points) & at(1, 0)(TETS.points) & at(2, 0)(TETS.points)]
        with raises(fa.InputError, f"different values to a component of node( id)? {node[0]}\\b"):
            clash = fa.Fix(lambda x: ~x.any(axis=1), 1.0)
            mpi.apply_constraints(asm.matrix(STEEL), None, [fa.Fix("root"), clash])
    far = [np.argmin(TETS.points @ way) for way in ([1, 1, 1], [-1, 1, 1], [1, -1, 1])]
    stray = Case(fa.Mesh(TETS.points, TETS.cells, boundaries={"stray": [far]}))
    with raises(fa.InputError, "1 faces of 'stray' are not faces of any element"):
        stray.asm.vector(fa.Pressure("stray", 1))


def check_ranks_that_disagree():
    if COMM.size == 1:
        return
    asm = SLABS.asm
    with raises(fa.InputError, "differ in Elasticity's coefficients"):
        asm.matrix(fa.Elasticity(1 + COMM.rank, 0.3))
    with raises(fa.InputError, "differ in Pressure"):
        asm.vector(fa.Pressure(1, COMM.rank))
    with raises(fa.InputError, "differ in what they assemble"):
        asm.matrix(fa.Mass(1) if COMM.rank else STEEL)
    with raises(fa.InputError, "different values to a component"):
        mpi.apply_constraints(asm.matrix(STEEL), None, fa.Fix(at(2, 0), COMM.rank))
    with raises(fa.InputError, "rank 1 was given a Mesh"):
        mpi.DistributedAssembler(TETS, DEVICE)
    with raises(fa.MeshError, "an element belongs in one piece only"):
        mpi.DistributedAssembler(
            fa.Mesh(UNIT_TET, [range(4)], node_ids=range(4)), DEVICE, pieces=True
        )
    with raises(fa.MeshError, "node ids 0, 1, 2, 3 in different places"):
        shifted = fa.Mesh(UNIT_TET + COMM.rank, [range(4)], node_ids=range(4))
        mpi.DistributedAssembler(shifted, DEVICE, pieces=True)


run_checks(globals())
