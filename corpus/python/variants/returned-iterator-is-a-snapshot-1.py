# One that has been used up starts anew.
# Variant: returned-iterator-is-a-snapshot
# Expect: torch:aot_eager values, torch:inductor values

import torch
import itertools


def matrix(start, rows=1):
    return torch.arange(rows)


x = matrix(1)
tensors = [x]


def fn(x, tensors):
    first = x
    v0 = itertools.chain([1])
    v1 = reversed(tensors)
    v3 = type(tensors).__name__
    v6 = zip(v3)
    v8 = [*v1]
    return (first, list(v0), v1)


def CALLER(fn, call):
    return fn(x, tensors)


def calls():
    return [(0,)]
