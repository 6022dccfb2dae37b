"""C calls a tiny function without end, while threads come and go and the interpreter shuts down."""

import threading

import chain


def tiny():
    pass


def worker(count):
    chain.repeat(tiny, count)


def daemon():
    while True:
        chain.repeat(tiny, 1000)
        chain.spin_released(0.05)


for count in [2_000_000] + [10_000] * 100:
    thread = threading.Thread(target=worker, args=(count,))
    thread.start()
    thread.join()
for _ in range(3):
    threading.Thread(target=daemon, daemon=True).start()
chain.spin_released(0.01)
ballast = [[number] for number in range(100000)]
