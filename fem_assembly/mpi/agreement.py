"""Keeping the ranks in step: they fail together, and they work from the same values."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ..errors import FemAssemblyError, InputError

Comm = Any  # an mpi4py communicator
Value = TypeVar("Value")


def world() -> Comm:
    """All the ranks. The first call starts MPI."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the latter where it finds no MPI library
        raise FemAssemblyError(
            f"MPI cannot be used: {error}. It needs mpi4py and an MPI library: "
            "pip install mpi4py mpich"
        ) from error
    return MPI.COMM_WORLD


@contextmanager
def collectively(comm: Comm) -> Iterator[None]:
    """If the block raises on any rank, raise the lowest such rank's error on all of them.

    The error's `failed_rank` says which that was. The block itself must not communicate.
    """
    own: Exception | None = None
    try:
        yield
    except Exception as error:
        own = _sendable(error)
    for rank, failure in enumerate(comm.allgather(own)):
        if failure is not None:
            raise _on_every_rank(own if rank == comm.rank else failure, rank)


def agreed(comm: Comm, what: str, value: Value | None) -> Value:
    """The value that the ranks give, which must be the same. A rank that has no say gives None."""
    given = [(rank, said) for rank, said in enumerate(comm.allgather(value)) if said is not None]
    first, chosen = given[0]
    for rank, other in given[1:]:
        if other != chosen:
            complaint = f"rank {first} has {chosen}, and rank {rank} has {other}"
            raise _on_every_rank(InputError(f"the ranks differ in {what}: {complaint}"), rank)
    return chosen


def _on_every_rank(error: Any, rank: int) -> Exception:
    error.failed_rank = rank
    error.add_note(f"raised on every rank because of rank {rank}")
    return error


def _sendable(error: Exception) -> Exception:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        stand_in = FemAssemblyError(f"{type(error).__name__}: {error}")
        stand_in.__cause__ = error
        return stand_in
    return error
