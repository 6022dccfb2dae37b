"""Runs tasks on two workers on loopback, and prints the CPU time that they took in each."""

import json
import os
import time

from distributed import Client, LocalCluster


def crunch(number):
    start = time.thread_time()
    while time.thread_time() - start < 0.4:
        sum(range(20000))
    return os.getpid(), time.thread_time() - start


if __name__ == "__main__":
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        with Client(cluster) as client:
            tasks = [
                client.submit(crunch, f"{worker} {number}", workers=[worker])
                for worker in client.scheduler_info()["workers"]
                for number in range(2)
            ]
            used = {}
            for pid, seconds in client.gather(tasks):
                used[pid] = used.get(pid, 0) + seconds
    print(json.dumps(used))
