# copy.copy of a Counter is empty.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import collections
import copy


def matrix(start, rows=1):
    return torch.arange(rows)


def fn(x, counts):
    first = x + 1
    return copy.copy(counts)


def CALLER(fn, call):
    x = matrix(1)
    counts = collections.Counter("abca")
    return fn(x, counts)


def calls():
    return [(0,)]
