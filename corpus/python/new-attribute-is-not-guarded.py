# vars of an object misses an attribute that it gets later.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: the guards
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


class Lazy:
    def __init__(self, size):
        pass


def fn(x, lazy):
    first = x + 1
    return sorted(vars(lazy))


def CALLER(fn, call):
    x = matrix(1)
    lazy = Lazy(1)
    if call == 1:
        lazy.double = lambda *_: 1
    return fn(x, lazy)


def calls():
    return [(0,), (1,)]
