# A filter misses a later change too.
# Variant: returned-iterator-is-a-snapshot
# Expect: torch:aot_eager values, torch:inductor values

import torch


class Box:
    shared = 1

    def __init__(self, items, size=1):
        pass

    def scale(self, value):
        return self.shared


class Logged:
    def __init__(self, items, swallows=False):
        self.items = items

    def __enter__(self):
        pass

    def __exit__(self, kind, error, trace):
        self.items.append(0 if kind is None else kind.__name__)


def pause(value):
    torch._dynamo.graph_break()


items = [1]
same = items
box = Box(items)


def fn(items, same, box):
    v0 = box.scale
    v3 = filter(v0, same)
    v6 = [pause(2.5)]
    with Logged(items) as v10:
        pass
    return (v3,)


def CALLER(fn, call):
    return fn(items, same, box)


def calls():
    return [(0,)]
