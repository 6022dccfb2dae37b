"""Tasks that await, burn and block. Prints how long each did so, in microseconds."""

import asyncio
import json
import time

spent = {}


async def inner(seconds):
    await asyncio.sleep(seconds)


async def outer(seconds):
    start = time.monotonic()
    await inner(seconds)
    spent[asyncio.current_task().get_name()] = (time.monotonic() - start) * 1e6


async def numbers():
    await asyncio.sleep(0.45)
    yield 1


async def iterates():
    async for _ in numbers():
        pass


async def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(20000))


async def burner(turns, seconds):
    for _ in range(turns):
        await burn(seconds)
        await asyncio.sleep(0)


async def blocker():
    start = time.monotonic()
    time.sleep(0.3)  # blocks the loop
    spent["blocked"] = (time.monotonic() - start) * 1e6


async def main():
    await asyncio.gather(asyncio.create_task(outer(0.9), name="short"), outer(1.4), iterates())
    await asyncio.create_task(blocker(), name="blocker")
    await asyncio.gather(
        asyncio.create_task(burner(40, 0.01), name="größer"),
        asyncio.create_task(burner(40, 0.003), name="smaller"),
    )
    for _ in range(50):
        await asyncio.create_task(burner(1, 0.005))


class Runner:
    """Its method has the name of one of asyncio's."""

    def run(self):
        asyncio.run(main())


Runner().run()
print(json.dumps(spent))
