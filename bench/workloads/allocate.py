"""Jobs that allocate heavily, and loops that do nothing else.

Usage: allocate.py NAME TIMES [LIBRARY TO LOAD FIRST]
"""

import ast
import collections
import copy
import csv
import ctypes
import email
import io
import json
import pickle
import sys
from pathlib import Path

SOURCES = sorted(Path(email.__file__).parent.glob("*.py"))


def syntax_trees() -> None:
    for _ in range(4):
        parsed = [ast.parse(path.read_bytes()) for path in SOURCES]
        collections.Counter(type(node) for tree in parsed for node in ast.walk(tree))
        [compile(ast.unparse(tree), "", "exec") for tree in parsed]


def word_index() -> None:
    for _ in range(25):
        places = collections.defaultdict(list)
        for path in SOURCES:
            for number, line in enumerate(path.read_text().splitlines()):
                for word in line.lower().split():
                    places[word].append((path, number))
        sorted(places.items(), key=lambda item: len(item[1]))


def records() -> None:
    text = "id,name,price\n" + "".join(f"{row},item {row},{row / 8}\n" for row in range(20_000))
    for _ in range(8):
        rows = list(csv.DictReader(io.StringIO(text)))
        pickle.loads(pickle.dumps(copy.deepcopy(rows)))


def small_objects() -> None:
    for _ in range(30):
        {str(number): (number, [number + 0.5]) for number in range(100_000)}


def temporaries() -> None:
    for number in range(1_500_000):
        f"{number} {number * 3} {number * 7}".upper().split()


def trees() -> None:
    def grow(depth: int) -> list[object]:
        return [grow(depth - 1), grow(depth - 1)] if depth else []

    for _ in range(150):
        grow(14)


def documents() -> None:
    rows = [{"id": row, "name": f"row {row}", "tags": ["a", "b" * row]} for row in range(1000)]
    for _ in range(400):
        json.loads(json.dumps(rows))


def buffers() -> None:
    data = bytes(range(256)) * 1024
    for number in range(1_000_000):
        data[: 600 + number * 7919 % 60_000]


def growing_heap() -> None:
    [(str(number), number) for number in range(5_000_000)]


for library in sys.argv[3:]:
    ctypes.CDLL(library)
for _ in range(int(sys.argv[2])):
    globals()[sys.argv[1]]()
# Unlike getrusage, this leaves out the size of the process that started this one.
with open("/proc/self/status") as status:
    print(*(line.replace("\t", " ") for line in status if line.startswith("VmHWM")))
