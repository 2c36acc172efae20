# The code for a symbolic integer's or, used as a float, does not compile.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Inductor (lowering and Triton code generation)
# Expect: torch:aot_eager error, torch:inductor error

import torch


DYNAMIC = True


def fn(x, m):
    first = x + 1
    v3 = m | 0
    v4 = v3 - -2.5
    v5 = 2 // 2
    v6 = x[:v5]
    return (first * 2, x * v4, x * v6)


def CALLER(fn, call):
    x = torch.arange(4.0)
    m = -1
    return fn(x, m)


def calls():
    return [(0,)]
