"""An `Assembler` on each rank, for the rows of the nodes that the rank owns."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import on_host, real_array
from ..assembler import Assembler
from ..errors import InputError
from ..forms import Form
from ..loads import BoundaryLoad
from .agreement import Comm, agreed, collectively, world
from .exchange import Rows
from .inputs import local_element_arrays, local_form, local_points
from .loads import boundary_load
from .matrix import DistributedMatrix
from .piece import Piece, Source
from .resources import take_share_of_host
from .subdomain import Subdomain


class DistributedAssembler:
    """Assembles on the ranks of `comm`, all of them by default. Every rank makes every call.

    `mesh` is a path or a `Mesh`, which rank 0 reads and partitions; the others give the path or
    None. With `pieces`, each rank gives its own elements, or None, and their `node_ids` are global.

    Arrays by node or by element follow the mesh that their rank gave; those of a rank that gave
    none are ignored. Results have a row for each node of `owned_ids`.
    """

    def __init__(
        self,
        mesh: Source,
        device: str = "auto",
        dtype: DTypeLike = np.float64,
        kernel: str = "tuned",
        *,
        pieces: bool = False,
        comm: Comm | None = None,
    ) -> None:
        self.comm = comm = world() if comm is None else comm
        take_share_of_host(comm, device)
        self._subdomain = Subdomain(comm, Piece(comm, mesh, pieces))
        with collectively(comm):
            self._local = Assembler(self._subdomain.mesh, device, dtype, kernel)
        agreed(comm, "dtype", self._local.dtype.name)

    @property
    def device(self) -> str:
        """Where this rank works: cpu or cuda."""
        return self._local.device

    @property
    def owned_ids(self) -> Rows:
        """The owned nodes in the order of their rows: node numbers, or the pieces' global ids."""
        return self._subdomain.owned.ids.copy()

    def matrix(
        self, form_or_Ke: Any, /, *, points: Any = None, out: DistributedMatrix | None = None
    ) -> DistributedMatrix:
        """As `Assembler.matrix`."""
        source, moved = self._localized(form_or_Ke, points, rank=2)
        with collectively(self.comm):
            if out is not None and getattr(out, "subdomain", None) is not self._subdomain:
                raise InputError("`out` must be a matrix from this assembler")
            local = self._local.matrix(source, points=moved, out=out.local if out else None)
        return out or DistributedMatrix(self._subdomain, local)

    def vector(self, load_or_fe: Any, /, *, points: Any = None) -> Rows:
        """As `Assembler.vector`, but this rank's part alone, and always a NumPy array."""
        subdomain = self._subdomain
        source, moved = self._localized(load_or_fe, points, rank=1)
        if isinstance(source, BoundaryLoad):
            values = boundary_load(subdomain, source, moved)
            return values.ravel().astype(self._local.dtype)
        with collectively(self.comm):
            values = self._local.vector(source, points=moved)
        return values.reshape(subdomain.mesh.n_nodes, -1)[: subdomain.owned.count].ravel()

    def collect(self, vector: Any) -> Rows:
        """A result in the numbering of the mesh that this rank gave, from each rank's part of it.

        It is flat, and empty on a rank that gave no mesh.
        """
        owned = self._subdomain.owned
        return owned.piece_nodes.fetch(self._by_node(vector, owned.count)).ravel()

    def distribute(self, vector: Any) -> Rows:
        """The reverse of `collect`."""
        subdomain = self._subdomain
        rows = self._by_node(vector if subdomain.piece.n_nodes else [], subdomain.piece.n_nodes)
        return subdomain.owned.first_holders.fetch(rows).ravel()

    def _by_node(self, vector: Any, n_nodes: int) -> Rows:
        with collectively(self.comm):
            values = np.asarray(on_host(real_array(vector, "vector")), np.float64)
            per_node = values.size // max(n_nodes, 1)
            if values.size != per_node * n_nodes or (per_node > 0) != (n_nodes > 0):
                raise InputError(
                    f"vector must have a row for each of {n_nodes} nodes; its size is {values.size}"
                )
        return values.reshape(n_nodes, agreed(self.comm, "the values at a node", per_node or None))

    def _localized(self, source: Any, points: Any, rank: int) -> tuple[Any, Rows | None]:
        """The arguments for the local assembler."""
        subdomain = self._subdomain
        is_named = isinstance(source, Form | BoundaryLoad)
        agreed(self.comm, "what they assemble", type(source).__name__ if is_named else "arrays")
        if isinstance(source, Form):
            source = local_form(subdomain, source)
        elif not is_named and not isinstance(source, type):
            source = local_element_arrays(subdomain, source, rank)
        return source, local_points(subdomain, points)
