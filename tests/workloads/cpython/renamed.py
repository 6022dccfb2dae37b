"""Compiles, runs and frees functions that differ only in name, so that addresses are reused."""

import sys

import chain

chain.spin(0.05)
print("ready", flush=True)
sys.stdin.readline()
for number in range(int(sys.argv[1])):
    spin = ("spin", "spin_released")[number % 2]
    scope = {"chain": chain}
    exec(f"def f{number:06}():\n    chain.{spin}({sys.argv[2]})\nf{number:06}()", scope)
    scope.clear()
print("done", flush=True)
sys.stdin.readline()
