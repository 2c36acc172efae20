# A subclass of tuple that is made from a generator is empty.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import collections


class Box:
    def __init__(self, items, size=1):
        self.items = items
    @classmethod
    def of(cls, size):
        return cls([cls.shared])


class Crate(Box):
    shared = 1


class Pair(tuple):
    pass


def walk(items):
    for place in range(1):
        sent = yield place


x = torch.arange(4.0)
ordered = collections


def fn(x):
    first = x + 1
    v1 = Crate.of(ordered)
    v8 = walk(v1.items)
    return Pair(v8)


def CALLER(fn, call):
    return fn(x)


def calls():
    return [(0,)]
