# getattr of a cached_property fails the guard that it has just made.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import torch
import collections
import functools


class Lazy:
    def __init__(self, size):
        pass

    @functools.cached_property
    def double(self):
        pass


x = torch.arange(4.0)
ordered = collections
lazy = Lazy(1)


def fn(x):
    first = x + 1
    return getattr(lazy, "double", ordered)


def CALLER(fn, call):
    return fn(x)


def calls():
    return [(0,)]
