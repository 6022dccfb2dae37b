"""Computes until its CPU timer has slowed down, then spends time in the kernel; and again."""

import ctypes
import json
import mmap
import os
import time

SYS_TIMER_GETTIME = 224
libc = ctypes.CDLL(None)
zero = os.open("/dev/zero", os.O_RDONLY)
large = [bytearray(8 << 20)] * 256


def timer_interval_ns():
    times = (ctypes.c_long * 4)()
    assert libc.syscall(SYS_TIMER_GETTIME, 0, times) == 0
    return times[1]


def arithmetic():
    while timer_interval_ns() <= 1_000_000:
        sum(range(1_000_000))
        assert time.thread_time() < 30, "the timer never slowed down"


def one_long_read():
    os.readv(zero, large)


def page_faults():
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        with mmap.mmap(-1, 16 << 20) as memory:
            memory[:: mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)


spent = {}
for phase in (one_long_read, page_faults):
    arithmetic()
    start = time.thread_time()
    phase()
    spent[phase.__name__] = time.thread_time() - start
print(json.dumps({"total": time.thread_time(), **spent}))
