# A reentrant checkpoint that returns its argument passes no gradient on.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager gradients, torch:inductor gradients

import torch
from torch.utils.checkpoint import checkpoint


w = torch.arange(4.0).requires_grad_()
u = w


def fn(u):
    v0 = lambda t: t
    v3 = lambda t: checkpoint(v0, t)
    return v3(u)


def CALLER(fn, call):
    return fn(u)


def calls():
    return [(0,)]
