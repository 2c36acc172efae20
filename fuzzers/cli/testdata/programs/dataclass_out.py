from dataclasses import dataclass

import torch


@dataclass
class Out:
    y: torch.Tensor


def fn(a):
    return Out(a + 1)


def calls():
    return [(torch.arange(6.0).view(2, 3),)]
