# A tensor in a global list that is unpacked into a call is returned with its old sizes.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: the guards
# Expect: torch:aot_eager shape, torch:inductor shape

import torch


def gather(first, second=1, /, third=1, *rest, last=1, **named):
    return [second]


x = torch.arange(4.0)
couple = ((1,))
tensors = [x]


def fn(x):
    first = x + 1
    return gather(couple, *tensors)


def CALLER(fn, call):
    if call == 1:
        tensors[0] = tensors[0][None]
    return fn(x)


def calls():
    return [(0,), (1,)]
