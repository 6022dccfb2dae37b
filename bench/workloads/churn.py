"""Takes samples in functions, threads and children whose names never repeat, and prints its
resident bytes after each hundredth of them.

Usage: churn.py SAMPLES [LIBRARY]; without the library it does all the rest.
"""

import ctypes
import itertools
import os
import subprocess
import sys
import threading

SAMPLES_A_FUNCTION = 200
FUNCTIONS_A_TASK = 50
TASKS_A_CHILD = 4

take_samples = ctypes.CDLL(sys.argv[2]).take_samples if sys.argv[2:] else int
tasks = int(sys.argv[1]) // (SAMPLES_A_FUNCTION * FUNCTIONS_A_TASK)


def task(number: int) -> None:
    for index in range(FUNCTIONS_A_TASK):
        name = f"handler_{number}_{index}"
        source = f"def {name}():\n    take_samples({SAMPLES_A_FUNCTION})\n{name}()"
        exec(compile(source, f"<template {name}>", "exec"), {"take_samples": take_samples})


def in_child(number: int) -> None:
    pid = os.fork()
    if pid == 0:
        task(number)
        os._exit(0)
    os.waitpid(pid, 0)
    subprocess.check_call(["true", str(number)])


numbers = itertools.count()
for _ in range(100):
    for number in itertools.islice(numbers, tasks // 100):
        if number % TASKS_A_CHILD == 0:
            in_child(number)
        else:
            thread = threading.Thread(target=task, args=[number], name=f"task {number}")
            thread.start()
            thread.join()
    with open("/proc/self/statm") as sizes:
        print(int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE"), flush=True)
