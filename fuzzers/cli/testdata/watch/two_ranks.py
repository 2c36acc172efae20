"""`two_ranks.py BACKEND` trains with DTensors on gloo. One rank calls a graph without collectives more often."""

import sys
import tempfile

import planted
import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Replicate, Shard


def layer(x, weight, total):
    hidden = torch.nn.functional.gelu((x @ weight).redistribute(placements=[Replicate()]))
    total.add_(hidden.detach())
    return hidden.to_local().sum()


def main(rank, store):
    dist.init_process_group("gloo", store=dist.FileStore(store, 2), rank=rank, world_size=2)
    mesh = dist.device_mesh.init_device_mesh("cpu", (2,))
    torch.manual_seed(rank)
    weight = DTensor.from_local(torch.randn(3, 4), mesh, [Shard(0)]).requires_grad_()
    total = DTensor.from_local(torch.zeros(2, 4), mesh, [Replicate()])
    backend = getattr(planted, sys.argv[1], sys.argv[1])
    step, local = torch.compile(layer, backend=backend, fullgraph=True), torch.compile(torch.sin, backend=backend)
    for _ in range(3):
        step(DTensor.from_local(torch.randn(2, 3), mesh, [Shard(1)]), weight, total).backward()
        for _ in range(1 + 3 * rank):
            local(torch.ones(2))
    sums = total.to_local().sum().item(), weight.grad.full_tensor().sum().item()
    if rank == 0:
        print(sums)
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, (f"{folder}/store",), nprocs=2)
