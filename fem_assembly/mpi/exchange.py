"""Moving the rows of arrays between ranks, by patterns that are worked out once."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .agreement import Comm

Rows = NDArray[Any]


class Route:
    """Takes row `i` of an array to rank `ranks[i]`, and a reply to each row back."""

    def __init__(self, comm: Comm, ranks: Rows) -> None:
        self._comm = comm
        in_order = (ranks[1:] >= ranks[:-1]).all()
        self._order = None if in_order else np.argsort(ranks, kind="stable")
        self._leaving = np.bincount(ranks, minlength=comm.size)
        self._arriving = np.array(comm.alltoall(self._leaving.tolist()))

    @property
    def senders(self) -> Rows:
        """The rank that each arriving row comes from. They ascend."""
        return np.arange(self._comm.size).repeat(self._arriving)

    def send(self, rows: Rows) -> Rows:
        by_rank = rows if self._order is None else rows[self._order]
        return self._exchanged(by_rank, self._leaving, self._arriving)

    def reply(self, rows: Rows) -> Rows:
        by_rank = self._exchanged(rows, self._arriving, self._leaving)
        if self._order is None:
            return by_rank
        replies = np.empty_like(by_rank)
        replies[self._order] = by_rank
        return replies

    def _exchanged(self, rows: Rows, leaving: Rows, arriving: Rows) -> Rows:
        from mpi4py import MPI

        result = np.empty((arriving.sum(), *rows.shape[1:]), rows.dtype)
        # MPI counts in 32 bits, so it is given whole rows to count.
        row = MPI.BYTE.Create_contiguous(rows.itemsize * math.prod(rows.shape[1:])).Commit()
        self._comm.Alltoallv([np.ascontiguousarray(rows), leaving, row], [result, arriving, row])
        row.Free()
        return result


class Copies:
    """This rank's item `i` is a copy of item `numbers[i]` of rank `ranks[i]`."""

    def __init__(self, comm: Comm, ranks: Rows, numbers: Rows) -> None:
        self._route = Route(comm, ranks)
        self._copied = self._route.send(numbers)

    def fetch(self, originals: Rows) -> Rows:
        """A row for each copy, from a row for each original."""
        return self._route.reply(originals.take(self._copied, axis=0))

    def combine(self, operation: np.ufunc, copies: Rows, into: Rows) -> Rows:
        """Merge the rows of each original's copies into its row, in the order of their ranks."""
        operation.at(into, self._copied, self._route.send(copies))
        return into
