"""Prints the CPU seconds of three phases as JSON. An argument is code to run first."""

import json
import os
import sys
import threading
import time


def arithmetic():
    sum(i * i for i in range(2000))


def reads():
    os.readv(zero, [buffer])


def sorting():
    sorted(range(20000), key=abs)


def repeat(phase, seconds):
    start = time.thread_time()
    while time.thread_time() < start + seconds:
        phase()
    spent[phase.__name__] = time.thread_time() - start


zero = os.open("/dev/zero", os.O_RDONLY)
buffer = bytearray(8 << 20)
spent = {}
exec("".join(sys.argv[1:]))
repeat(arithmetic, 0.5)
repeat(reads, 0.3)
thread = threading.Thread(target=repeat, args=(sorting, 0.4))
thread.start()
thread.join()
print(json.dumps(spent))
