# Returning a view of a DTensor raises.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: AOTAutograd
# Expect: torch:aot_eager error, torch:inductor error

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor


def two_ranks():
    dist.init_process_group("fake", rank=0, world_size=1)
    return dist.device_mesh.init_device_mesh("cpu", (1,))


mesh = two_ranks()


d = DTensor.from_local(torch.arange(16.0).view(4, 4), mesh)
e = d


def fn(e):
    return e.view(-1)


def CALLER(fn, call):
    return fn(e)


def calls():
    return [(0,)]
