"""Equal CPU time in user mode, short reads, long reads and page faults. Prints what each took."""

import json
import mmap
import os
import random
import sys
import time

zero = os.open("/dev/zero", os.O_RDONLY)
large = [bytearray(8 << 20)]


def arithmetic():
    for i in range(5000):
        i * i


def short_reads():
    for _ in range(500):
        os.read(zero, 16)


def long_reads():
    os.readv(zero, large)


def page_faults():
    with mmap.mmap(-1, 1 << 20) as memory:
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1


spent = dict.fromkeys([arithmetic, short_reads, long_reads, page_faults], 0.0)
random.seed(1)
while sum(spent.values()) < float(sys.argv[1]):
    phase = min(spent, key=spent.get)
    start = time.thread_time()
    end = start + random.uniform(0.03, 0.07)
    while time.thread_time() < end:
        phase()
    spent[phase] += time.thread_time() - start
print(json.dumps({"total": time.thread_time(), **{f.__name__: s for f, s in spent.items()}}))
