import torch


def fn(a, b):
    a.add_(1)
    return a * b


def calls():
    x = torch.arange(4.0)
    return [(x[:], x[:])]
