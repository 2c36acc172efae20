# vars of a namespace misses an attribute that it gets later.
# Variant: new-attribute-is-not-guarded
# Expect: torch:aot_eager values, torch:inductor values

import torch
import types


def fn(x, space):
    first = x + 1
    return sorted(vars(space))


def CALLER(fn, call):
    x = torch.arange(4.0)
    space = types.SimpleNamespace()
    if call == 1:
        object.__setattr__(space, "shared", 1)
    return fn(x, space)


def calls():
    return [(0,), (1,)]
