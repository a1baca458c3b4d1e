"""What the scripts that run on every rank share: meshes, and the two ways of handing them over."""

import sys

import numpy as np
from mpi4py import MPI
from samples import box

import fem_assembly as fa
from fem_assembly.mpi import DistributedAssembler

COMM, DEVICE = MPI.COMM_WORLD, sys.argv[1]


def run_checks(names):
    for name, check in names.items():
        if name.startswith("check_"):
            check()
    COMM.Barrier()
    if COMM.rank == 0:
        print(f"passed on {COMM.size} ranks")


def at(axis, value):
    return lambda x: abs(x[:, axis] - value) < 1e-9


def with_groups(plain):
    """A unit box of tetrahedra, shuffled, with two unused nodes and a group of each kind.

    Tag 1 is both a boundary and a region, as it can be in a Gmsh file.
    """
    ((kind, cells),) = plain.cells.items()
    rng = np.random.default_rng(0)
    order = rng.permutation(plain.n_nodes + 2)
    points = np.vstack([plain.points, [[2, 2, 2], [0.4, 0.4, 0.4]]])[order]
    cells = np.argsort(order)[rng.permutation(cells)]
    triangles = np.concatenate([np.delete(cells[:, :4], corner, axis=1) for corner in range(4)])
    end, middle = (triangles[at(0, x)(points)[triangles].all(axis=1)] for x in (1, 0.5))
    is_left = points[cells, 0].mean(axis=1) < 0.25
    return fa.Mesh(
        points,
        {kind: cells},
        regions={1: np.flatnonzero(is_left), "right": np.flatnonzero(~is_left)},
        boundaries={1: end, "middle": middle},
        node_sets={"root": np.flatnonzero(at(0, 0)(points))},
        element_ids=1000 + np.arange(len(cells)),
    )


TETS = with_groups(box("tetra", (4, 2, 2)))


class Case:
    """A mesh, with its serial assembler and its distributed one.

    `nodes` and `elements` pick this rank's share of an array for the whole mesh.
    """

    def __init__(self, mesh, holders=None, comm=COMM, **options):
        """`holders` has a rank for each element, or is None to give rank 0 the whole mesh."""
        self.mesh, self.serial = mesh, fa.Assembler(mesh, DEVICE, **options)
        self.ids = np.arange(mesh.n_nodes)
        if holders is None:
            self.nodes = self.elements = slice(0 if comm.rank else None)
            own = None if comm.rank else mesh
        else:
            self.ids = 2**40 + 4 * self.ids
            self.elements = np.flatnonzero(holders == comm.rank)
            own = self._piece(holders == comm.rank, has_unused=comm.rank == holders[0])
        self.piece = own
        self.asm = DistributedAssembler(
            own, DEVICE, pieces=holders is not None, comm=comm, **options
        )
        self.owned = np.searchsorted(self.ids, self.asm.owned_ids)

    def _piece(self, is_own, has_unused):
        """It lists only the groups that it has a part of, and its nodes and types backwards."""
        mesh, cells, first, elements = self.mesh, {}, 0, []
        for name, block in mesh.cells.items():
            own = np.flatnonzero(is_own[first : first + len(block)])
            cells, elements = {name: block[own]} | cells, [first + own, *elements]
            first += len(block)
        self.elements = np.concatenate(elements)
        used = [block.ravel() for block in cells.values()] + [mesh.unused_nodes()] * int(has_unused)
        self.nodes = np.unique(np.concatenate(used))[::-1]
        if not is_own.any():
            return None
        local = np.full(mesh.n_nodes, -1)
        local[self.nodes] = range(len(self.nodes))
        groups = {
            "regions": {k: np.isin(self.elements, v).nonzero()[0] for k, v in mesh.regions.items()},
            "boundaries": {
                k: local[v][local[v].min(axis=1) >= 0] for k, v in mesh.boundaries.items()
            },
            "node_sets": {k: local[v][local[v] >= 0] for k, v in mesh.node_sets.items()},
        }
        return fa.Mesh(
            mesh.points[self.nodes],
            {name: local[block] for name, block in cells.items()},
            node_ids=self.ids[self.nodes],
            **{kind: {k: v for k, v in some.items() if len(v)} for kind, some in groups.items()},
        )

    def assert_same_matrix(self, K, expected):
        whole, expected = K.gather(), expected.to_scipy()
        assert K.shape == expected.shape
        if self.asm.comm.rank:
            assert whole is None
            return
        np.testing.assert_array_equal(whole.indptr, expected.indptr)
        np.testing.assert_array_equal(whole.indices, expected.indices)
        assert np.linalg.norm(whole.data - expected.data) <= 1e-14 * np.linalg.norm(expected.data)

    def assert_same_vector(self, own, expected, tolerance=1e-14):
        by_node = expected.reshape(self.mesh.n_nodes, -1)
        assert own.shape == (by_node[self.owned].size,)
        assert (
            abs(own - by_node[self.owned].ravel()).max(initial=0) <= tolerance * abs(expected).max()
        )


def slabs(mesh, ranks=range(COMM.size)):
    """Holders that cut the unit box across x."""
    x = np.concatenate([mesh.points[cells, 0].mean(axis=1) for cells in mesh.cells.values()])
    return np.array(ranks)[(x * len(ranks)).astype(int)]


def scattered(mesh):
    """Holders at random, so that nearly every face is a cut. Rank 0 has none if it can."""
    return np.random.default_rng(2).integers(COMM.size > 2, COMM.size, mesh.n_elements)
