# dict of an OrderedDict misses a later move_to_end.
# Variant: order-of-a-dict-is-not-guarded
# Expect: torch:aot_eager values, torch:inductor values

import torch
import collections


def matrix(start, rows=1):
    return torch.arange(rows)


def fn(x, ordered):
    first = x + 1
    return dict(ordered)


def CALLER(fn, call):
    x = matrix(1)
    ordered = collections.OrderedDict(b=1, a=1)
    if call == 1:
        ordered.move_to_end("b")
    return fn(x, ordered)


def calls():
    return [(2,), (1,)]
