# dict.popitem accepts last=False, where Python raises.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


x = matrix(1)


def fn(x):
    try:
        v10 = {"c": 1, "z": 1}.popitem(last=False)
        v11 = None
    except Exception as error:
        v11 = type(error).__name__
    x[0] = 1
    return (v11,)


def CALLER(fn, call):
    return fn(x)


def calls():
    return [(1,)]
