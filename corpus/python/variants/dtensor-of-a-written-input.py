# A DTensor that is made of a written input does not share its storage.
# Variant: dtensor-and-its-local-tensor
# Expect: torch:aot_eager aliasing, torch:inductor aliasing

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor


def two_ranks():
    dist.init_process_group("fake", rank=0, world_size=1)
    return dist.device_mesh.init_device_mesh("cpu", (1,))


mesh = two_ranks()


x = torch.arange(16.0)


def fn(x):
    x.add_(1)
    return DTensor.from_local(x, mesh)


def CALLER(fn, call):
    return fn(x)


def calls():
    return [(0,)]
