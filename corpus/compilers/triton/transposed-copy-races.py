# The copy back into an input is fused with a transposed read of it, and the blocks race.
# Upstream: https://github.com/pytorch/pytorch/issues/198280
# Affects triton: 2.10.0, 2.14.1, 2.16.0
# Location: Inductor's scheduler
# Expect: triton values

import torch


def fn(x):
    x.copy_(x.mT * 1.0)
    return x


def calls():
    return [(torch.arange(40 * 25.0).view(40, 5, 5),)]
