"""Stacks that change a little at a time, and whose leaf's name says what lies above it.

There are more live functions than a ring has slots, so slots are given away under the stack.
"""

import random
import time

DEPTH = 40
COPIES = 150
leaves = {}
for lefts in range(DEPTH + 1):
    for copy in range(COPIES):
        exec(f"def leaf_{lefts}_{copy}():\n    sum(range(5000))", leaves)


def descend(path, depth):
    if depth == DEPTH:
        leaves[f"leaf_{sum(path)}_{random.randrange(COPIES)}"]()
    elif path[depth]:
        descend(path, depth + 1)  # left
    else:
        descend(path, depth + 1)


random.seed(1)
path = [False] * DEPTH
while time.process_time() < 2:
    for share in [*range(DEPTH), *range(DEPTH, 0, -1)]:
        for _ in range(20):
            path[random.randrange(DEPTH)] = random.randrange(DEPTH) < share
            descend(path, 0)
