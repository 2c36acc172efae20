"""A module whose state carries over between calls."""

import torch


class Total(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))

    def forward(self, x):
        return self.total.add_(x) * 2


def fn(module, x):
    return module(x)


def calls():
    module = Total()
    return [(module, torch.ones(2)), (module, torch.ones(2))]
