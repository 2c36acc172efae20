# float of a remainder of symbolic integers raises.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: AOTAutograd
# Expect: torch:aot_eager error, torch:inductor error

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


DYNAMIC = True


def fn(x, n, flag):
    v0 = n % 2
    v1 = x > flag
    v2 = float(v0)
    return v1 * v2


def CALLER(fn, call):
    x = matrix(1)
    n = 1
    flag = True
    return fn(x, n, flag)


def calls():
    return [(0,)]
