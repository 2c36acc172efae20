# tree_map over a torch.Size gives a Size, where Python gives a tuple.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
from torch.utils import _pytree as pytree


def affine(value, by=1, *, plus=1):
    return value


x = torch.arange(4.0)
sizes = torch.Size([1])


def fn(x):
    first = x + 1
    return pytree.tree_map_only(int, affine, sizes)


def CALLER(fn, call):
    results = fn(x)
    return (results,)


def calls():
    return [(0,)]
