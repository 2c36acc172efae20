# fromkeys of a dict misses a new key too.
# Variant: keys-of-a-dict-are-not-guarded
# Expect: torch:aot_eager values, torch:inductor values

import torch
import collections


def matrix(start, rows=1):
    return torch.arange(rows)


x = matrix(1)
table = {"b": 1, "a": 1, "c": 1}


def fn(x):
    first = x + 1
    return collections.OrderedDict.fromkeys(items)


def CALLER(fn, call):
    global items
    items = table
    if call == 1:
        items[0] = 1
    return fn(x)


def calls():
    return [(0,), (1,)]
