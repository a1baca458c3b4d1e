"""Assembly on the ranks of an MPI job. Importing this package does not start MPI."""

from .agreement import collectively
from .assembler import DistributedAssembler
from .constraints import apply_constraints
from .matrix import DistributedMatrix

__all__ = ["DistributedAssembler", "DistributedMatrix", "apply_constraints", "collectively"]
