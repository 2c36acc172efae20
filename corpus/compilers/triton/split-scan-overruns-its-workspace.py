# With a small block, a split scan overruns its workspace.
# Upstream: https://github.com/pytorch/pytorch/issues/197493
# Affects triton: 2.10.0, 2.14.1
# Location: Inductor's split scan
# Expect: triton values

import torch


def fn(x):
    return x.cumsum(0)


def calls():
    return [(torch.arange(9000) % 7,)]
