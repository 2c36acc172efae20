import torch

m = torch.nn.Linear(3, 2)


def fn(a):
    return m(a)


def calls():
    return [(torch.arange(6.0).view(2, 3),)]
