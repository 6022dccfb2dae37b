"""Threads that want the GIL. Prints the time that each spent off the processor, and the part of
that which the kernel counts as ready, in microseconds."""

import ctypes
import json
import threading
import time

results = {}


def ready_us():
    with open("/proc/thread-self/schedstat") as figures:
        return int(figures.read().split()[1]) / 1e3


def measured(function):
    ready = ready_us()
    start, cpu = time.monotonic(), time.thread_time()
    function()
    off = time.monotonic() - start - (time.thread_time() - cpu)
    results[function.__name__] = {"off": off * 1e6, "ready": ready_us() - ready}


def summer():
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        sum(range(20000))  # holds for multiplier


def multiplier():
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        number = 7
        number **= 20000  # holds for summer
        del number


def victim():
    end = time.monotonic() + 0.4
    while time.monotonic() < end:
        time.sleep(0.001)


def hog():
    time.sleep(0.02)
    ctypes.PyDLL(None).usleep(400000)  # holds for victim


for pair in (summer, multiplier), (victim, hog):
    threads = [threading.Thread(target=measured, args=[f], name=f.__name__) for f in pair]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
print(json.dumps(results))
