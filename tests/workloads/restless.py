"""Computes, and in between trades bytes with a child as fast as it can. Prints what each took."""

import json
import os
import subprocess
import time

echo = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={})


def arithmetic():
    sum(range(10_000))


def trades():
    os.write(echo.stdin.fileno(), b"x")
    os.read(echo.stdout.fileno(), 1)


spent = {"arithmetic": 0, "trades": 0}
for phase in [trades, arithmetic] * 2:
    start = time.thread_time()
    while time.thread_time() < start + 1:
        for _ in range(100):
            phase()
    spent[phase.__name__] += time.thread_time() - start
print(json.dumps({"total": time.thread_time(), **spent}))
