import torch


def bump(o):
    return o + 1 if isinstance(o, torch.Tensor) and o.is_floating_point() else o
