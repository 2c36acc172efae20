# itertools.accumulate with max gives a copy of a list, and not the list.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import itertools


def matrix(start, rows=1):
    return torch.arange(rows)


def fn(x, nested):
    first = x + 1
    return itertools.accumulate(nested, max)


def CALLER(fn, call):
    x = matrix(1)
    items = [1]
    nested = [items, [1]]
    return fn(x, nested)


def calls():
    return [(0,)]
