# A returned generator has already run its finally block.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch


class Mistake(ValueError):
    pass


def walk(items):
    try:
        pass
    except Mistake:
        yield -1
    finally:
        items.append(1)


def fn(x, items):
    first = x + 1
    return walk(items)


def CALLER(fn, call):
    x = torch.arange(4.0)
    items = [1]
    results = fn(x, items)
    return (items,)


def calls():
    return [(0,)]
