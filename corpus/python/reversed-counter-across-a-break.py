# A reversed iterator of a Counter raises after a graph break.
# Affects aot_eager: 2.16.0 (no earlier release was tried)
# Kind: error
# Location: Dynamo
# Expect: torch:aot_eager agreed, torch:inductor agreed

import torch
import collections


class Stack(list):
    pass


class Level(int):
    pass


def pause(value):
    torch._dynamo.graph_break()


def fn(x, counts, level):
    first = x
    v1 = reversed(counts)
    v2 = [pause(level)]
    v5 = Stack(v1)
    return (first * 1, v5)


def CALLER(fn, call):
    x = torch.arange(4.0)
    counts = collections.Counter("abca")
    level = Level(1)
    return fn(x, counts, level)


def calls():
    return [(0,)]
