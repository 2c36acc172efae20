"""Inductor leaves `net.history` wrong. It is longer than a vector, since g++ would shift a short one in one step."""

import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("history", torch.arange(1.0, 41.0))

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
