"""Writes random bytes over the memory that it shares with the reader, while being sampled."""

import ctypes
import random
import sys

from burn import burn

random.seed(int(sys.argv[1]))
with open("/proc/self/maps") as maps:
    starts = [int(line.partition("-")[0], 16) for line in maps if "memfd:pyshim" in line]
assert starts
for _ in range(300):
    burn(0.001)
    for _ in range(40):
        offset = random.randrange(1 << random.randrange(6, 20))
        noise = random.randbytes(random.choice([1, 1, 8, 64]))
        ctypes.memmove(random.choice(starts) + offset, noise, len(noise))
print("survived")
