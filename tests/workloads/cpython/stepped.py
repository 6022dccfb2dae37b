"""Every way into and out of a frame, with a sample after each machine instruction."""

import chain


def leaf():
    pass


def plain():
    leaf()


def callback():
    leaf()


def generator():
    yield leaf()


def catcher():
    try:
        yield
    except KeyError:
        yield


def delegator():
    yield from catcher()


def key(item):
    return item


class Shape:
    def __init__(self):
        pass


def raiser():
    raise KeyError


def stepped():
    plain()
    chain.call(callback)
    for _ in generator():
        plain()
    suspended = delegator()
    next(suspended)
    suspended.throw(KeyError)
    del suspended
    sorted([1], key=key)
    Shape()
    try:
        raiser()
    except KeyError:
        pass


# The perf clock must have been asked for. Fresh and specialized bytecode take different paths.
chain.spin(0.05)
chain.step(stepped)
chain.repeat(stepped, 200)
print(chain.step(stepped))
