# The truth of an object misses a __bool__ that its class gets later.
# Variant: new-length-is-not-guarded
# Expect: torch:aot_eager values, torch:inductor values

import torch


class Box:
    def __init__(self, items, size=1):
        pass


class Crate(Box):
    pass


def fn(x, crate):
    first = x + 1
    return crate and "b"


def CALLER(fn, call):
    x = torch.arange(4.0)
    crate = Crate([1])
    if call == 1:
        Box.__bool__ = lambda _: False
    return fn(x, crate)


def calls():
    return [(0,), (1,)]
