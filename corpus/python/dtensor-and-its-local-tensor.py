# A write to a DTensor does not reach the plain input that it was made from.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: AOTAutograd
# Expect: torch:aot_eager values, torch:inductor values

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as collectives
from torch.distributed.tensor import DTensor


def two_ranks():
    dist.init_process_group("fake", rank=0, world_size=1)
    return dist.device_mesh.init_device_mesh("cpu", (1,))


mesh = two_ranks()


def matrix(start, rows=2):
    return torch.arange(rows)


x = matrix(1)
e = DTensor.from_local(x, mesh)


def fn(x, e):
    e.zero_()
    return collectives.all_gather_tensor(x, 0, mesh)


def CALLER(fn, call):
    return fn(x, e)


def calls():
    return [(0,)]
