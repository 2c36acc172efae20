# copy.copy of an object with __slots__ loses their values.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import copy


class Amount:
    __slots__ = ("size",)
    def __init__(self, size):
        self.size = size


x = torch.arange(4.0)
amount = Amount(1)


def fn(x):
    first = x + 1
    return copy.copy(amount)


def CALLER(fn, call):
    return fn(x)


def calls():
    return [(0,)]
