# A symbolic integer that is divided by zero raises RuntimeError, and not ZeroDivisionError.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import collections


def matrix(start, rows=1):
    return torch.arange(rows)


DYNAMIC = True


def fn(x, groups):
    first = x + 1
    try:
        groups["a"] // 0
    except LookupError:
        pass
    except Exception as error:
        v4 = type(error).__name__
    else:
        pass
    return (v4,)


def CALLER(fn, call):
    x = matrix(1)
    groups = collections.defaultdict(list, a=1)
    return fn(x, groups)


def calls():
    return [(0,)]
