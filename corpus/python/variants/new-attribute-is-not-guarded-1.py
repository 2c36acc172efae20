# So does vars of a subclass of list.
# Variant: new-attribute-is-not-guarded
# Expect: torch:aot_eager values, torch:inductor values

import torch


def matrix(start, rows=1):
    return torch.arange(rows)


class Stack(list):
    pass


x = matrix(1)
stack = Stack([1])


def fn(x, stack):
    first = x + 1
    return sorted(vars(stack))


def CALLER(fn, call):
    if call == 1:
        object.__setattr__(stack, "missing", stack)
    return fn(x, stack)


def calls():
    return [(2,), (1,)]
