# __eq__ of a mapping proxy and a list gives NotImplemented, where Python gives False.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import types


x = torch.arange(4.0)
table = {"b": 1, "a": 1, "c": 1}
window = types.MappingProxyType(table)


def fn(x):
    first = x + 1
    return window.__eq__([])


def CALLER(fn, call):
    return fn(x)


def calls():
    return [(0,)]
