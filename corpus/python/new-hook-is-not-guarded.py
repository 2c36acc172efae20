# A forward hook that is registered after the first call never runs.
# Caveat: skip_nnmodule_hook_guards is on by default, and the manual says so
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: the guards
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.act = torch.nn.ReLU()

    def forward(self, value):
        return self.act(value)


net = Block()


def fn(x):
    return net(x)


def CALLER(fn, call):
    x = matrix(1)
    if call == 1:
        net.register_forward_hook(lambda _, __, out: out + 1)
    return fn(x)


def calls():
    return [(0,), (1,)]
