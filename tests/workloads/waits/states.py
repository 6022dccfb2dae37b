"""Each thread waits in one way. Prints how long each did so, and lived, in microseconds."""

import json
import os
import queue
import threading
import time

SPAN = 0.6
waited = {}
lived = {}


def timed(function, *arguments):
    start = time.monotonic()
    function(*arguments)
    waited[function.__name__] = (time.monotonic() - start) * 1e6


def sleeper():
    for _ in range(60):
        time.sleep(SPAN / 60)


def reader(pipe):
    os.read(pipe, 1)


def locker(lock):
    lock.acquire()


def relocker(lock):
    lock.acquire()


def conditioner(condition, notified):
    with condition:
        condition.wait_for(lambda: notified)


def getter(items):
    items.get()


def run(function, *arguments):
    start = time.monotonic()
    timed(function, *arguments)
    lived[function.__name__] = (time.monotonic() - start) * 1e6


def main():
    pipe, feed = os.pipe()
    lock, rlock, condition = threading.Lock(), threading.RLock(), threading.Condition()
    items, notified = queue.Queue(), []
    lock.acquire()
    rlock.acquire()
    jobs = [
        (sleeper,),
        (reader, pipe),
        (locker, lock),
        (relocker, rlock),
        (conditioner, condition, notified),
        (getter, items),
    ]
    threads = [threading.Thread(target=run, args=job, name=job[0].__name__) for job in jobs]
    for thread in threads:
        thread.start()
    time.sleep(SPAN)
    os.write(feed, b"x")
    lock.release()  # ends locker
    rlock.release()  # ends relocker
    with condition:
        notified.append(True)
        condition.notify()  # ends conditioner
    items.put(1)  # ends getter
    for thread in threads:
        thread.join()
    print(json.dumps({"waited": waited, "lived": lived}))


main()
