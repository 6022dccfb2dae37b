"""Programs that wait. Each prints the CPU time of its steady part, without start-up."""

import os
import queue
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler

ANSWER = b"x" * 2000


def in_threads(count: int, work: Callable[[], None]) -> None:
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(ANSWER)))
        self.end_headers()
        self.wfile.write(ANSWER)

    def log_message(self, *_: object) -> None:
        pass


def server(scale: int) -> None:
    """Eight clients, each with a connection and a thread of the server's."""
    listener = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    listener.daemon_threads = True
    threading.Thread(target=listener.serve_forever, daemon=True).start()

    def client() -> None:
        with socket.create_connection(listener.socket.getsockname()) as connection:
            for _ in range(scale):
                connection.sendall(b"GET / HTTP/1.1\r\nHost: bench\r\n\r\n")
                while not connection.recv(4096).endswith(b"x"):
                    pass

    in_threads(8, client)


def locks(scale: int) -> None:
    """Four threads that take one lock, and pass work through a queue now and then."""
    lock = threading.Lock()
    items: queue.Queue[int] = queue.Queue()

    def work() -> None:
        for round_number in range(scale * 10):
            for _ in range(100):
                with lock:
                    pass
            items.put(round_number)
            items.get()

    in_threads(4, work)


def calls(scale: int) -> None:
    """One thread that never waits, in the cheapest calls that Python can make."""
    lock = threading.Lock()
    zeros = os.open("/dev/zero", os.O_RDWR)
    for _ in range(scale * 500):
        with lock:
            os.read(zeros, 1)
            os.write(zeros, b"x")


def idle(seconds: int) -> None:
    never = threading.Event()
    for _ in range(500):
        threading.Thread(target=never.wait, daemon=True).start()
    time.sleep(seconds)


start_s = time.process_time()
globals()[sys.argv[1]](int(sys.argv[2]))
print("cpu_s", time.process_time() - start_s)
