# max of True and a symbolic size raises.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import torch


DYNAMIC = True


def fn(x):
    v3 = x.stride(0)
    return max(True, v3)


def CALLER(fn, call):
    x = torch.arange(16.0).view(4, 4)
    return fn(x)


def calls():
    return [(0,)]
