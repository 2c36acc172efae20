"""After pytorch/pytorch#197859. No guard notices an attribute that hides a submodule."""

import torch

net = torch.nn.Module()
net.step = torch.nn.Identity()


def fn(x):
    return -net.step(x)


def after(args, outputs):
    vars(net)["step"] = torch.neg


def calls():
    return [(torch.ones(1),)] * 2
