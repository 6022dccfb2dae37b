"""`pyshim serve`, on a loopback port of the test's own, read by `go tool pprof`."""

import http.client
import re
import socket
import subprocess

import pytest
import synthetic
from harness import PYSHIM, find_python, need, wait_for
from synthetic import Synthetic

pytestmark = pytest.mark.reader

SERVICE = """
import select, sys, threading, time

def before(): return sum(range(20000))
def after(): return sum(range(20000))
def keep(): return bytearray(64 << 20)
def nap(): time.sleep(1e6)

kept = keep()
threading.Thread(target=nap, daemon=True).start()

for work in before, after:
    print(work.__name__, flush=True)
    while not select.select([sys.stdin], [], [], 0.002)[0]:
        work()
    sys.stdin.readline()
"""
FILE_AND_FOLDER = pytest.mark.parametrize("flags", [(), ("--rotate", "1s")], ids=["file", "folder"])


class Server:
    def __init__(self, lab, path, *options):
        self.lab = lab
        self.process = lab.start(PYSHIM, "serve", path, "--listen", "0", *options)
        line = self.process.stderr.readline()
        self.url, port = re.search(r"(http://127\.0\.0\.1:(\d+)\S+)", line).groups()
        self.port = int(port)

    def ask(self, endpoint, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request(method, f"/debug/pprof/{endpoint}", headers=headers)
        return connection

    def status(self, *request, **headers):
        try:
            return self.ask(*request, **headers).getresponse().status
        except ConnectionError:
            return None

    def top(self, endpoint, unit="ms"):
        flags = "-top", f"-unit={unit}", "-nodefraction=0"
        return self.lab.run(need("go"), "tool", "pprof", *flags, self.url + endpoint).stdout

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0


def finished():
    made = Synthetic()
    made.run(0, 1500, "<module>:1", "early:5")
    made.run(1500, 2000, "<module>:2", "late:8")
    return made


def start_service(lab, *flags, metric="cpu"):
    command = "record", "--quiet", *flags, "-o", "service", "--", find_python("system")
    service = lab.start(PYSHIM, *command, lab.write("app.py", SERVICE), stdin=subprocess.PIPE)
    assert service.stdout.readline() == "before\n"
    wait_for(lambda: lab.capture("service").stacks.weight("before"), "the first samples")
    wait_for(lambda: metric in lab.capture("service").info["metrics"], f"the metric {metric}")
    return service


def move_on(service):
    print(file=service.stdin, flush=True)
    assert service.stdout.readline() == "after\n"


def cumulative(top, function):
    """In the unit of the listing; 0 if the function is not in it."""
    row = re.search(rf"([\d.]+)[a-zA-Z]* +\S+% +{function}\n", top)
    return float(row[1]) if row else 0


def test_a_finished_capture_gives_its_last_seconds_and_its_memory(lab):
    made = finished()
    keep = made.stack("<module>:1", "keep:5")
    for kind, value in (synthetic.ALLOCATED, 9000), (synthetic.HELD, 9000), (synthetic.HELD, -2000):
        made.add(kind, 100, value, keep)
    server = Server(lab, made.save(lab))
    assert " of 2000ms total" in server.top("profile")
    assert " of 1000ms total" in server.top("profile?seconds=1")
    assert re.search(r"(?s)Type: inuse_space.* 7000B .*keep", server.top("heap", "B"))
    assert re.search(r"(?s)Type: alloc_space.* 9000B .*keep", server.top("allocs", "B"))
    server.stop()


def test_a_finished_capture_gives_its_waits_cut_to_the_range(lab):
    made = finished()
    nap = made.stack("<module>:3", "nap:9")
    made.add(synthetic.SLEEP, 1600, 1600 * synthetic.MS, nap, made.thread("napper"))
    server = Server(lab, made.save(lab))
    assert re.search(r"(?s)Type: wall.* of 3600ms total", server.top("wall"))
    top = server.top("wall?seconds=1")
    assert " of 1600ms total" in top and cumulative(top, "nap") == 600
    assert " of 2000ms total" in server.top("profile")
    server.stop()


@FILE_AND_FOLDER
def test_a_running_service_gives_the_next_seconds(lab, flags):
    service = start_service(lab, *flags)
    server = Server(lab, "service")
    move_on(service)
    top = server.top("profile?seconds=2")
    assert "Duration: 2s" in top and " after" in top and " before" not in top
    service.communicate("\n")
    assert " of 0 total" in server.top("profile?seconds=1"), "an ended run is not served again"
    server.stop()


@FILE_AND_FOLDER
def test_wall_time_of_a_running_service_has_a_sleep_that_has_not_ended(lab, flags):
    service = start_service(lab, "--wall", *flags, metric="wall")
    server = Server(lab, "service")
    move_on(service)
    top = server.top("wall?seconds=2")
    assert "Type: wall" in top and "Duration: 2s" in top
    assert 0 < cumulative(top, "nap") <= 2000
    assert cumulative(top, "after") and not cumulative(top, "before")
    server.stop()
    service.communicate("\n")


@FILE_AND_FOLDER
def test_allocs_of_a_running_service_are_a_total_or_the_next_seconds(lab, flags):
    service = start_service(lab, "--memory", *flags, metric="allocated")
    server = Server(lab, "service")
    wait_for(lambda: cumulative(server.top("allocs", "B"), "before"), "the first allocations")
    move_on(service)
    wait_for(lambda: cumulative(server.top("allocs", "B"), "after"), "the later allocations")
    coming = server.top("allocs?seconds=2", "B")
    assert "Type: alloc_space" in coming and "Duration: 2s" in coming
    assert [name for name in ("keep", "before", "after") if cumulative(coming, name)] == ["after"]
    total = server.top("allocs", "B")
    assert cumulative(total, "keep") // 2**20 == 64
    assert cumulative(total, "before") and cumulative(total, "after") > cumulative(coming, "after")
    server.stop()
    service.communicate("\n")


def test_bad_requests_are_refused(lab):
    server = Server(lab, finished().save(lab), "--allow-host", "app.test")
    for seconds in "0", "601", "-1", "1x", "", "9" * 30:
        assert server.status(f"profile?seconds={seconds}") == 400
    for host in "other.test", "localhost.other.test:6060", "127.0.0.1.other.test", "192.0.2.1", "[":
        assert server.status("profile", Host=host) == 403
    for host in "localhost:6060", "[::1]:6060", "App.test":
        assert server.status("profile", Host=host) == 200
    assert [server.status(name) for name in ("", "../made.pyshim", "symbol")] == [200, 404, 404]
    assert server.status("profile", "POST") == 405
    for endpoint, option in ("heap", b"--memory"), ("allocs", b"--memory"), ("wall", b"--wall"):
        answer = server.ask(endpoint).getresponse()
        assert answer.status == 404 and option in answer.read()
    taken = lab.pyshim("serve", "made.pyshim", "--listen", server.port, status=1)
    assert "already in use" in taken.stderr
    assert "nothing.pyshim" in lab.pyshim("serve", "nothing.pyshim", status=1).stderr
    server.stop()


def test_clients_are_bounded_and_never_stall_the_capture(lab):
    service = start_service(lab)
    server = Server(lab, "service")
    clients = [server.ask("profile?seconds=600") for _ in range(31)]
    clients.append(socket.create_connection(("127.0.0.1", server.port)))
    assert server.status("") is None
    samples = lab.capture("service").info["samples"]
    wait_for(lambda: lab.capture("service").info["samples"] > samples, "more samples")
    clients[0].close()
    wait_for(lambda: server.status("") == 200, "the place of a client that left")
    server.stop()
    service.communicate("\n")
    assert lab.capture("service").info["lost"] == 0


def test_heap_of_a_rotated_run_counts_what_is_held_once(lab):
    service = start_service(lab, "--memory", "--rotate", "1s")
    wait_for(lambda: len(list((lab.dir / "service").glob("*.pyshim"))) >= 3, "three windows")
    server = Server(lab, "service")

    def held():
        return re.search(r"(\d+)(?:\.\d+)?MB +\S+% +keep\n", server.top("heap", "MB"))

    assert int(wait_for(held, "the window's first write")[1]) == 64
    server.stop()
    service.communicate("\n\n")
