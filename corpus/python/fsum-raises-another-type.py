# math.fsum of a tensor raises RuntimeError, and not ValueError.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import math


def fn(x, tensors):
    first = x + 1
    try:
        v2 = math.fsum(tensors)
    except Exception as error:
        v3 = type(error).__name__
    return (v3,)


def CALLER(fn, call):
    x = torch.arange(4.0)
    tensors = [x]
    return fn(x, tensors)


def calls():
    return [(0,)]
