"""A back end that needs no GPU: it compiles every launch to PTX and keeps the text.

The table builders are portable, so they also run, on the CPU. The summing kernels do not.
"""

import functools
from types import SimpleNamespace
from unittest import mock

from fem_assembly.backends.cpu import CPU
from fem_assembly.backends.cuda.arguments import lowered, signature_of
from fem_assembly.backends.cuda.compiler import cuda
from fem_assembly.backends.cuda.simulator import Simulator


@functools.cache
def ptx_of(kernel, kinds):
    # The compiler asks the driver which GPU to compile each called function for.
    gpu = SimpleNamespace(compute_capability=(9, 0))
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=gpu):
        return cuda.compile_ptx(kernel, signature_of(kinds), cc=(9, 0))[0]


class PtxBackend(Simulator):
    def __init__(self):
        self.launched = []

    def launch(self, kernel, blocks, threads, *args):
        self.launched.append((kernel.__name__, ptx_of(kernel, lowered(args, id, []))))

    def for_each(self, body, count, *arguments):
        super().for_each(body, count, *arguments)
        CPU.for_each(body, count, *arguments)
