"""Each side needs its own `bn`."""

import torch

bn = torch.nn.BatchNorm1d(3)


def fn(x):
    return bn(x), bn.running_mean.clone()


def calls():
    return [(torch.arange(6.0).view(2, 3),)]
