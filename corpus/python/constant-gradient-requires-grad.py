# autograd.grad with create_graph gives a constant that requires grad.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: AOTAutograd
# Expect: torch:aot_eager requires-grad, torch:inductor requires-grad

import torch


w = torch.arange(4.0).requires_grad_()


def fn(w):
    return torch.autograd.grad(w.sum(), w, create_graph=True)


def CALLER(fn, call):
    return fn(w)


def calls():
    return [(0,)]
