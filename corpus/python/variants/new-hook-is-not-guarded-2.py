# A forward hook on a submodule that is called directly never runs.
# Variant: new-hook-is-not-guarded
# Expect: torch:aot_eager values, torch:inductor values

import torch


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.act = torch.nn.ReLU()


net = Block()


def fn(tensors):
    return net.act(tensors[1])


def CALLER(fn, call):
    x = torch.arange(4.0)
    tensors = [x, x]
    if call == 1:
        net.act.register_forward_hook(lambda _, __, out: out + 1)
    return fn(tensors)


def calls():
    return [(0,), (1,)]
