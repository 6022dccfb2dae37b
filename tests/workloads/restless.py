"""Computes; trades bytes with a child for as long as a file says so; and computes again."""

import os
import subprocess
import time

echo = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={})


def arithmetic(until):
    start = time.thread_time()
    while time.thread_time() < start + 1.5 or not os.path.exists(until):
        sum(range(100_000))
    return time.thread_time() - start


def trades(until):
    while not os.path.exists(until):
        os.write(echo.stdin.fileno(), b"x")
        os.read(echo.stdout.fileno(), 1)


spent = arithmetic("trade")
trades("compute")
print(spent + arithmetic("end"))
