# torch.is_tensor of a NumPy array is True.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import numpy as np


def fn(x, array):
    first = x + 1
    return torch.is_tensor(array)


def CALLER(fn, call):
    x = torch.arange(4.0)
    array = np.array([[1]])
    return fn(x, array)


def calls():
    return [(0,)]
