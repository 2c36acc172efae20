"""After pytorch/pytorch#197716. The remainder of a symbolic integer cannot be made a tensor."""

import torch

DYNAMIC = True


def fn(x, n):
    return x + float(n % 2)


def calls():
    return [(torch.ones(1), 3)]
