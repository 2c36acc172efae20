# max of a float and a larger symbolic integer is a float, so it cannot bound a slice.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import torch


DYNAMIC = True


def fn(x, n, rate):
    v2 = max(rate, n)
    return x[v2:]


def CALLER(fn, call):
    x = torch.arange(4.0)
    n = 1
    rate = 0.75
    return fn(x, n, rate)


def calls():
    return [(0,)]
