# A module's parameter is still used after an entry of its __dict__ has shadowed it.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: the guards
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=2):
    return torch.arange(rows)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(2.0))


net = Block()


def fn(x):
    return net.gain * x


def CALLER(fn, call):
    x = matrix(1)
    if call == 1:
        vars(net)["gain"] = 1
    return fn(x)


def calls():
    return [(0,), (1,)]
