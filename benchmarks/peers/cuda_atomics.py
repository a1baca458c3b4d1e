"""CUDA C with coalesced atomics, for 4-node tetrahedra: the fastest element-parallel kernel known.

A thread block stages the gradients of 128 elements. Its threads then run along the entries of those
elements' matrices, so that nine neighbours add to one block.
"""

from typing import Any

import cupy
import numpy as np

from . import LAM, MU, Peer
from .triplets import block_numbers

KERNEL = cupy.RawKernel(
    r"""
extern "C" __global__ void add_elements(int n_elements, const int* cells, const double* points,
        const int* block_of_pair, const double* E, double lam, double mu, double* values) {
    __shared__ double staged[128][13];  // four face normals, then the weight
    const int first = blockIdx.x * 128, element = first + threadIdx.x;
    if (element < n_elements) {
        const int* nodes = cells + 4 * element;
        double edge[3][3], normal[3][3], determinant = 0, *own = staged[threadIdx.x];
        for (int a = 0; a < 3; a++)
            for (int k = 0; k < 3; k++)
                edge[a][k] = points[3 * nodes[a + 1] + k] - points[3 * nodes[0] + k];
        for (int a = 0; a < 3; a++)
            for (int k = 0; k < 3; k++) {
                const double *u = edge[(a + 1) % 3], *v = edge[(a + 2) % 3];
                normal[a][k] = u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3];
                own[3 * a + 3 + k] = normal[a][k];
            }
        for (int k = 0; k < 3; k++) {
            own[k] = -normal[0][k] - normal[1][k] - normal[2][k];
            determinant += edge[0][k] * normal[0][k];
        }
        own[12] = E[element] / (6 * fabs(determinant));
    }
    __syncthreads();
    const int n_entries = 144 * min(128, n_elements - first);
    for (int i = threadIdx.x; i < n_entries; i += 128) {
        const int pair = i / 9, entry = i % 9, r = entry / 3, c = entry % 3;
        const double *own = staged[pair >> 4];
        const double *a = own + 3 * (pair >> 2 & 3), *b = own + 3 * (pair & 3);
        double value = lam * a[r] * b[c] + mu * a[c] * b[r];
        if (r == c) value += mu * (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]);
        atomicAdd(values + 9L * block_of_pair[16L * first + pair] + entry, own[12] * value);
    }
}""",
    "add_elements",
)


def prepare(points: Any, cells: Any, E: Any) -> Peer:
    points, cells, E = map(cupy.asarray, (points, cells, E))
    blocks, count = block_numbers(cells)
    values = cupy.empty(9 * count)
    arguments = np.int32(len(cells)), cells, points, blocks, E, LAM, MU, values

    def assemble() -> Any:
        values.fill(0)
        KERNEL((-(-len(cells) // 128),), (128,), arguments)
        return values

    return Peer(assemble)
