import torch

DYNAMIC = False


def fn(a):
    return a + 1


def calls():
    return [(torch.ones(n),) for n in range(2, 12)]
