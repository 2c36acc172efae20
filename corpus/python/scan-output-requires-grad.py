# An output of scan requires grad, though only the carry depends on a tensor that does.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: AOTAutograd
# Expect: torch:aot_eager requires-grad, torch:inductor error

import torch
from torch._higher_order_ops.scan import scan


x = torch.arange(4.0)
w = torch.arange(4.0).requires_grad_()


def fn(x, w):
    v0 = lambda t: (w)
    v2 = lambda t: v0(t)
    v3 = lambda t: scan(lambda c, r: (v2(c) / 1, c * 1), t, ([t]))
    return v3(x)


def CALLER(fn, call):
    results = fn(x, w)
    return torch.autograd.grad(((t.sum() for t in results if t.requires_grad)), w, create_graph=True)


def calls():
    return [(0,)]
