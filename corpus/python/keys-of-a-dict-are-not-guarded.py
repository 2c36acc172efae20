# A set operation with a dict misses a later change to its keys.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: the guards
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


x = matrix(1)
table = {"b": 1, "a": 1, "c": 1}


def fn(x):
    first = x + 1
    return {1, 1}.symmetric_difference(table)


def CALLER(fn, call):
    if call == 2:
        table.clear()
    return fn(x)


def calls():
    return [(1,), (2,)]
