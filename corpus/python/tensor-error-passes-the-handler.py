# An index that is out of bounds for a tensor raises past the handler.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import torch


def fn(x):
    try:
        v0 = x[5]
    except Exception as error:
        pass


def CALLER(fn, call):
    x = torch.arange(4.0)
    return fn(x)


def calls():
    return [(0,)]
