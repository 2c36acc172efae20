# A forward pre-hook that is registered after the first call never runs.
# Variant: new-hook-is-not-guarded
# Expect: torch:aot_eager values, torch:inductor values

import torch


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.act = torch.nn.ReLU()


net = Block()


def fn(x):
    return net.act(x)


def CALLER(fn, call):
    x = torch.arange(4.0)
    if call == 1:
        net.act.register_forward_pre_hook(lambda _, args: (-args[0],))
    return fn(x)


def calls():
    return [(0,), (1,)]
