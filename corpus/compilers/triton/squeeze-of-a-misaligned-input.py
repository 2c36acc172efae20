# squeeze_ of an input that is misaligned in a later call resets its storage offset.
# Affects triton: 2.10.0, 2.14.1, 2.16.0
# Location: Inductor's copy of misaligned inputs
# Expect: triton values

import torch


def fn(x):
    torch.ops.aten.squeeze_.default(x)
    return x * 2


def calls():
    return [(torch.arange(4.0).view(1, 4),), (torch.arange(5.0)[1:].view(1, 4),)]
