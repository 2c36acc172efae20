import torch


def fn(a, b):
    a.add_(1)
    return a * b


def calls():
    return [(torch.arange(4.0), torch.arange(4.0))]
