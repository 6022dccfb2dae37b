"""Holds memory of known size, and prints the bytes of each line that ends in a name.

Its argument is memory_blocks.cpp as a library.
"""

import ctypes
import json
import mmap
import sys
import threading
from sys import getsizeof

COUNT = 200_000
MIB = 1 << 20

library = ctypes.CDLL(sys.argv[1])
library.hold_vectors.argtypes = [ctypes.c_size_t, ctypes.c_size_t]


def size_of(objects):
    return sum(map(getsizeof, objects))


def dropped_before_the_peak():
    doomed = [None] * COUNT
    for number in range(COUNT):
        doomed[number] = b"%100d" % number  # freed_elsewhere
    thread = threading.Thread(target=doomed.clear)
    thread.start()
    thread.join()


def in_a_thread():
    global shared
    shared = [b"%60d" % number for number in range(COUNT // 2)]  # thread


dropped_before_the_peak()
thread = threading.Thread(target=in_a_thread)
thread.start()
thread.join()

# Three lines take turns at objects of one size, which a regular period would tell apart badly.
first, second = [None] * COUNT, [None] * COUNT  # slots
unit = b"x"
for index in range(COUNT):
    first[index] = unit * 40  # first
    scratch = [unit * 40, unit * 40, unit * 700]  # temporary
    second[index] = unit * 40  # second

medium = [b"%3000d" % number for number in range(3000)]  # medium
borderline = [unit * (440 + number % 80) for number in range(20_000)]  # borderline
zeroed = [bytes(200) for _ in range(40_000)]  # zeroed
large = unit * (12 * MIB)  # large
mapped = mmap.mmap(-1, 10 * MIB)  # mapped
library.hold_vectors(2000, 5000)  # vectors
grown = bytearray()
for _ in range(10_000):
    grown += unit * 1000  # grown
with open("short", "wb+", buffering=0) as short:
    short.write(unit * 300)
    shrunk = [(short.seek(0), short.read(4000))[1] for _ in range(30_000)]  # shrunk

truth = {
    "thread": size_of(shared) + getsizeof(shared),
    "slots": 2 * getsizeof(first),
    "first": size_of(first),
    "second": size_of(second),
    "medium": size_of(medium) + getsizeof(medium),
    "borderline": size_of(borderline) + getsizeof(borderline),
    "zeroed": size_of(zeroed) + getsizeof(zeroed),
    "large": getsizeof(large),
    "mapped": len(mapped),
    "vectors": 2000 * (5000 + 24),
    "grown": getsizeof(grown),
    "shrunk": size_of(shrunk) + getsizeof(shrunk),
}
print(json.dumps(truth))
