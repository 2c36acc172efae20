"""After pytorch/pytorch#198201. A dimension that keeps its size is resampled all the same."""

import torch


def fn(x):
    return torch.nn.functional.interpolate(x, scale_factor=(1.2, 2.0))


def calls():
    return [(torch.randn(1, 1, 2, 1),)]
