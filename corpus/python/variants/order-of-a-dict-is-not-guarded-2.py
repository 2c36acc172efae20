# Unpacking a dict keeps its first order too.
# Variant: order-of-a-dict-is-not-guarded
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


def fn(x, table):
    first = x + 1
    return {"a": None, **table, "a": table}


def CALLER(fn, call):
    x = matrix(1)
    table = {"b": 1, "a": 1, "c": 1}
    if call == 1:
        table = dict(reversed(table.items()))
    return fn(x, table)


def calls():
    return [(2,), (1,)]
