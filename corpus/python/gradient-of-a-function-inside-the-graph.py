# autograd.grad of an autograd.Function that has saved its output takes that output for zeros.
# Affects eager: 2.14.1 (no other release was tried)
# Location: Dynamo
# Expect: torch:eager values, torch:aot_eager refused, torch:inductor refused

import torch


def matrix(start, rows=1):
    return torch.arange(rows * 4.0)


class Steep(torch.autograd.Function):
    def forward(value):
        return value.sin()

    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0], output)

    def backward(ctx, grad):
        return ctx.saved_tensors[0] + ctx.saved_tensors[1]


w = matrix(-1).requires_grad_()


def fn(w):
    v1 = lambda t: Steep.apply(t)
    v3 = torch.autograd.grad(v1(w).sum(), w, create_graph=True)[0]
    v5 = w
    return (v3, v5)


def CALLER(fn, call):
    results = fn(w)
    return sum(t for t in results if t.requires_grad)


def calls():
    return [(0,)]
