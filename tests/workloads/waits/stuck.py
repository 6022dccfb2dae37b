"""Deadlocks two threads, while a third sleeps with the GIL in hand if that is asked for."""

import ctypes
import os
import sys
import threading
import time

first, second = threading.Lock(), threading.Lock()
both = threading.Barrier(3)


def left():
    with first:
        both.wait()
        second.acquire()  # left is stuck


def right():
    with second:
        both.wait()
        first.acquire()  # right is stuck


def is_at_lock(thread):
    frame = sys._current_frames()[thread.ident]
    return frame.f_code.co_name == thread.name


threads = [threading.Thread(target=f, name=f.__name__, daemon=True) for f in (left, right)]
for thread in threads:
    thread.start()
both.wait()
while not all(map(is_at_lock, threads)):
    time.sleep(0.01)
start = time.monotonic()
os.write(1, b"stuck\n")
if sys.argv[1] == "gil":
    ctypes.PyDLL(None).getchar()  # main is stuck
else:
    time.sleep(0.7)
    print((time.monotonic() - start) * 1e6, flush=True)
    if sys.argv[1] == "kill":
        os.kill(os.getpid(), 9)
