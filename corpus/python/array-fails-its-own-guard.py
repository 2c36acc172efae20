# Under inference_mode, a NumPy array fails the guard that it has just made.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import torch
import numpy as np


array = np.array([[-1]])


def fn(array):
    return [*array]


def CALLER(fn, call):
    with torch.inference_mode():
        return fn(array)


def calls():
    return [(1,)]
