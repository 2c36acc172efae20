# So is a deep copy.
# Variant: copy-of-a-counter-is-empty
# Expect: torch:aot_eager values, torch:inductor values

import torch
import collections
import copy


def matrix(start, rows=1):
    return torch.arange(rows)


x = matrix(1)
counts = collections.Counter("abca")


def fn(x, counts):
    first = x + 1
    return copy.deepcopy(counts)


def CALLER(fn, call):
    return fn(x, counts)


def calls():
    return [(0,)]
