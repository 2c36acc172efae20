# copy of a subclass of deque gives a plain deque.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

import torch
import collections


class Queue(collections.deque):
    pass


x = torch.arange(4.0)
queue = Queue([1])


def fn(x, queue):
    first = x + 1
    return queue.copy()


def CALLER(fn, call):
    return fn(x, queue)


def calls():
    return [(0,)]
