# random.shuffle gives each call the order of the first.
# Upstream: https://github.com/pytorch/pytorch/issues/197085
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: the guards
# Expect: torch:aot_eager values, torch:inductor values

import torch
import random


def fn(x, items):
    first = x + 1
    random.shuffle(items)
    return items


def CALLER(fn, call):
    x = torch.arange(4.0)
    items = [1, 1, 1, 2]
    return fn(x, items)


def calls():
    return [(0,), (1,)]
