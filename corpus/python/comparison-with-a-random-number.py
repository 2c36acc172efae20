# A chained comparison with a number from random gives a tensor, and not a bool.
# Affects aot_eager: 2.16.0 (no earlier release was tried)
# Kind: values
# Location: Dynamo
# Expect: torch:aot_eager agreed, torch:inductor agreed

import random


sizes = ([1, 1])


def fn(sizes):
    v1 = random; v2 = [v1, v1.random()]
    return sizes[1] < v2[1] == sizes


def CALLER(fn, call):
    return fn(sizes)


def calls():
    return [(0,)]
