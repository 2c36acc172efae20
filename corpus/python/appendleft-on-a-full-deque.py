# appendleft on a full deque drops the new item.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import collections


def matrix(start, rows=1):
    return torch.arange(rows)


def fn(x, ring, table):
    first = x + 1
    ring.appendleft(table)


def CALLER(fn, call):
    x = matrix(1)
    ring = collections.deque([1], 1)
    table = {"b": 1, "a": 1, "c": 1}
    results = fn(x, ring, table)
    return (ring,)


def calls():
    return [(0,)]
