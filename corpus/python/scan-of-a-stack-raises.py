# scan over a stack of its own carry raises on a value that depends on data.
# Affects inductor: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Inductor (lowering and Triton code generation)
# Expect: torch:aot_eager agreed, torch:inductor error

import torch
from torch._higher_order_ops.scan import scan


u = torch.arange(4.0)


def fn(u):
    v2 = lambda t: scan(lambda c, r: ((c + r), c * 1), t, torch.stack([t]))
    return v2(u)


def CALLER(fn, call):
    return fn(u)


def calls():
    return [(0,)]
