"""Inductor leaves `net.history` wrong."""

import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("history", torch.tensor([1.0, 2.0, 3.0]))

    def forward(self, x):
        self.history[1:] = self.history[:-1].clone()
        return x + 1


def fn(net, x):
    return net(x)


def calls():
    return [(Net(), torch.ones(2))]


if __name__ == "__main__":
    for f in (fn, torch.compile(fn)):
        net, x = calls()[0]
        f(net, x)
        print(net.history)
