# math.prod of a NumPy array gives no array.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import math
import numpy as np


def fn(array):
    return math.prod(array)


def CALLER(fn, call):
    array = np.array([[1]])
    return fn(array)


def calls():
    return [(0,)]
