"""CPU work of a known size."""

import time


def burn(seconds):
    """Returns the CPU time that it took."""
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        for i in range(2000):
            i * i
    return time.thread_time() - start
