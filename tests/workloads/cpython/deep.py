"""Spins at the end of a long recursion: in Python alone, or through C at every level."""

import sys
import threading

import chain


def bottom():
    chain.spin(0.15)


def direct(depth):
    return direct(depth - 1) if depth else bottom()


def through_c(depth):
    return chain.call(lambda: through_c(depth - 1)) if depth else bottom()


def top():
    globals()[sys.argv[1]](int(sys.argv[2]))


sys.setrecursionlimit(10**6)
threading.stack_size(200 << 20)
threading.Thread(target=top).start()
