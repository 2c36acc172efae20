# set.__init__ keeps the earlier elements.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch


x = torch.arange(4.0)
name = "ab cab"
seen = {1, 1, 1}


def fn(x, name, seen):
    first = x + 1
    seen.__init__(name)


def CALLER(fn, call):
    return fn(x, name, seen)


def calls():
    return [(0,)]
