"""Python, C, Python, C: directly, and through a generator, a throw() and a sort key."""

import threading

import chain

SECONDS = 0.05


class Shape:
    def __init__(self):
        chain.call(self.area)

    def area(self):
        def inner():
            chain.spin(SECONDS)

        inner()


def generator():
    yield chain.call(released)


def released():
    chain.spin_released(SECONDS)


def catcher():
    try:
        yield
    except KeyError:
        yield chain.call(caught)


def caught():
    chain.spin(SECONDS)


def delegator():
    yield from catcher()


def key(item):
    chain.spin(SECONDS)


def work():
    Shape()
    list(generator())
    suspended = delegator()
    next(suspended)
    suspended.throw(KeyError)
    sorted([1], key=key)


def main():
    chain.call(work)


main()
thread = threading.Thread(target=main)
thread.start()
thread.join()
