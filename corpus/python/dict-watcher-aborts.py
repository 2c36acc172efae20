# A guard on a dict aborts the process once an attribute is no longer that dict.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager crash, torch:inductor crash

import torch
import copy


class Lazy:
    def __init__(self, size):
        self.size = size


def fn(x, table, lazy):
    first = x + 1
    v1 = ({table['a']})
    return copy.copy(lazy)


def CALLER(fn, call):
    x = torch.arange(4.0)
    table = {"b": 1, "a": 1, "c": 1}
    lazy = Lazy(1)
    if call == 2:
        setattr(lazy, "size", table)
    return fn(x, table, lazy)


def calls():
    return [(2,), (1,)]
