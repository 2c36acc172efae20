import random

import torch


def fn(a):
    return a * 2


def calls():
    return [(torch.tensor([random.random() for _ in range(3)]),)]
