"""Everyday programs of about a second each. The argument names one."""

import importlib
import os
import subprocess
import sys
import threading
from typing import Callable


def in_threads(count: int, work: Callable[[], object]) -> None:
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def pytest_run() -> None:
    import pytest

    with open("test_generated.py", "w") as file:
        for number in range(1000):
            print(f"def test_{number}(capsys):", file=file)
            print(f"    assert sorted(str({number})) == sorted(str({number})[::-1])", file=file)
    sys.dont_write_bytecode = True
    assert pytest.main(["-q", "-p", "no:cacheprovider", "test_generated.py"]) == 0


def pandas_job() -> None:
    import numpy
    import pandas

    random = numpy.random.default_rng(1)
    sales = pandas.DataFrame(random.integers(0, 2000, (200_000, 3)), columns=["a", "b", "c"])
    sales["name"] = sales["a"].astype(str) + "-" + sales["b"].astype(str)
    sales.to_csv("sales.csv")
    sales = pandas.read_csv("sales.csv")
    totals = sales.groupby("a")["c"].apply(lambda column: column.max() - column.min())
    sales.merge(totals.reset_index(), on="a").sort_values("name")


def large_import() -> None:
    for name in ("scipy.stats", "scipy.signal", "pandas", "asyncio", "unittest.mock", "pytest"):
        importlib.import_module(name)


def web_server() -> None:
    import http.client
    import http.server
    import json

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps([{"id": number} for number in range(200)]).encode())

        def log_message(self, *arguments: object) -> None:
            pass

    def client() -> None:
        for _ in range(400):
            connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
            connection.request("GET", "/")
            json.load(connection.getresponse())

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    in_threads(4, client)


def cpp_host() -> None:
    import engine

    for number in range(1200):
        engine.count_words(f"the quick brown fox number {number} " * 500)


def deep_stacks() -> None:
    def descend(left: int) -> int:
        return descend(left - 1) if left else sum(number % 7 for number in range(100_000))

    sys.setrecursionlimit(2000)
    for number in range(200):
        descend(1000 - number % 20)


def many_threads() -> None:
    import zlib

    data = os.urandom(1 << 16).hex().encode() * 4
    in_threads(64, lambda: zlib.compress(data))


def short_processes() -> None:
    subprocess.check_call(["sh", "-c", "for i in $(seq 1000); do /bin/true; done"])


globals()[sys.argv[1]]()
