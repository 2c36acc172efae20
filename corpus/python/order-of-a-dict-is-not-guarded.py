# tuple of a dict keeps the order that the dict had in the first call.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: the guards
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


x = matrix(1)
table = {"b": 1, "a": 1, "c": 1}


def fn(x, table):
    first = x + 1
    return tuple(table)


def CALLER(fn, call):
    global table
    table = dict(reversed(table.items()))
    return fn(x, table)


def calls():
    return [(0,), (1,)]
