import torch
from helper import step


def fn(a):
    return step(a)


def calls():
    return [(torch.arange(6.0).view(2, 3),)]
