# The sum of two instances of a subclass of deque is a plain deque.
# Variant: copy-of-a-deque-loses-its-class
# Expect: torch:aot_eager values, torch:inductor values

import torch
import collections


class Queue(collections.deque):
    pass


x = torch.arange(4.0)
queue = Queue([1])


def fn(x, queue):
    first = x + 1
    return queue + queue


def CALLER(fn, call):
    return fn(x, queue)


def calls():
    return [(0,)]
