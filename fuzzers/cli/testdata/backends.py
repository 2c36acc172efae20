"""Backends for torch.compile with faults planted in them."""

import os
import time

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten


def replacing(substitutes):
    """It runs Dynamo's graph as it is, so that it has none of AOTAutograd's own bugs."""

    class Substitution(TorchDispatchMode):
        def __torch_dispatch__(self, func, _types, args=(), kwargs=None):
            return substitutes.get(func, func)(*args, **(kwargs or {}))

    def backend(module, _inputs):
        def run(*args):
            with Substitution():
                return module.forward(*args)

        return run

    return backend


def flip_forgets(x, dims):
    return x.clone()


def zero_does_nothing(x):
    return x


def sum_keeps_no_dims(x, dims, keepdim=False, dtype=None):
    return aten.sum.dim_IntList(x, dims, False, dtype=dtype)


def cat_raises(tensors, dim=0):
    raise NotImplementedError("this backend cannot join tensors")


def segfault(*_args):
    os.kill(os.getpid(), 11)


def hang(*_args):
    time.sleep(1000)


def chatter(x):
    print("{not json\n" * 100_000)
    return aten.neg.default(x)


four_faults = replacing(
    {
        aten.flip.default: flip_forgets,
        aten.zero_.default: zero_does_nothing,
        aten.sum.dim_IntList: sum_keeps_no_dims,
        aten.cat.default: cat_raises,
    }
)

unruly = replacing({aten.sin.default: segfault, aten.cos.default: hang, aten.neg.default: chatter})


def loses_its_device(module, _inputs):
    """As on a GPU, once a kernel has faulted, nothing more runs in this process."""
    if any("cos" in str(node.target) for node in module.graph.nodes):
        os.environ["DEVICE_HAS_FAILED"] = "1"

    def run(*args):
        if "DEVICE_HAS_FAILED" in os.environ:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return module.forward(*args)

    return run
