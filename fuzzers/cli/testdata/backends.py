"""Backends for torch.compile with faults planted in them."""

import os
import time

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

aten = torch.ops.aten


def replacing(substitutes):
    def compiler(module, _inputs):
        for node in module.graph.nodes:
            node.target = substitutes.get(node.target, node.target)
        module.recompile()
        return make_boxed_func(module.forward)

    return aot_autograd(fw_compiler=compiler)


def flip_forgets(x, dims):
    return x.clone()


def clone_returns_its_source(x, memory_format=None):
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
        aten.clone.default: clone_returns_its_source,
        aten.sum.dim_IntList: sum_keeps_no_dims,
        aten.cat.default: cat_raises,
    }
)

unruly = replacing({aten.sin.default: segfault, aten.cos.default: hang, aten.neg.default: chatter})
