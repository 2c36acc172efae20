# The truth of an object misses a __len__ that its class gets later.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


class Box:
    def __init__(self, items, size=1):
        pass


def fn(x, box):
    first = x + 1
    return bool(box)


def CALLER(fn, call):
    x = matrix(1)
    items = [1]
    box = Box(items)
    if call == 2:
        Box.__len__ = lambda _: False
    return fn(x, box)


def calls():
    return [(1,), (2,)]
