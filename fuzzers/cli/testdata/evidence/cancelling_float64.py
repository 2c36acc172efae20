"""The gradient of a bias before a batch norm is zero but for rounding, in any order of its sum."""

import torch

torch.set_default_dtype(torch.float64)
bias = torch.zeros(4, requires_grad=True)


def fn(x):
    return torch.nn.functional.batch_norm(x + bias, None, None, training=True)


def calls():
    return [(torch.randn(50, 4),)]
