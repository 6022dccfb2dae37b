"""Rank N solves for N + 1 times as long as rank 0, which prints what each measured."""

import json
import time

from mpi4py import MPI


def solve(seconds):
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        sum(range(20000))
    return time.thread_time() - start


world = MPI.COMM_WORLD
used = world.gather(solve(0.5 * (world.rank + 1)))
if world.rank == 0:
    print(json.dumps(used))
