# A returned reversed iterator misses a later change to its list.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


x = matrix(1)
items = [1]
same = items


def fn(x, items, same):
    first = x + 1
    v0 = reversed(items)
    same.remove(1)
    return (v0,)


def CALLER(fn, call):
    return fn(x, items, same)


def calls():
    return [(0,)]
