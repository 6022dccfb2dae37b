"""Programs that do little but allocate, for about a second each. The argument names one."""

import json
import sys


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


globals()[sys.argv[1]]()
# Unlike getrusage, this leaves out the size of the process that started this one.
with open("/proc/self/status") as status:
    print(*(line.replace("\t", " ") for line in status if line.startswith("VmHWM")))
