"""A short numpy and scipy job. With --time it ends by printing the time."""

import sys
import time

import numpy
from scipy import fft, linalg, optimize, signal, sparse

random = numpy.random.default_rng(1)
matrix = random.random((600, 600))
signal.convolve2d(matrix, matrix[:12, :12])
linalg.svd(matrix)
fft.fft2(numpy.tile(matrix, (3, 3)))
numpy.sort(random.random(3_000_000))
graph = sparse.csr_matrix(matrix > 0.98, dtype=float)
for _ in range(20):
    graph @ graph @ graph
optimize.minimize(optimize.rosen, numpy.zeros(30))

if "--time" in sys.argv:
    print(time.time())
