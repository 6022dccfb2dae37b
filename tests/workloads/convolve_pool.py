"""A script with no main(), whose workers time one line."""

import time
from multiprocessing import Pool

import numpy as np
from scipy.signal import convolve2d


def blur(seed):
    image = np.random.default_rng(seed).random((400, 400))
    start = time.thread_time()
    convolve2d(image, np.ones((25, 25)))  # the timed line
    return time.thread_time() - start


with Pool(2) as pool:
    print(sum(pool.map(blur, range(10))))
