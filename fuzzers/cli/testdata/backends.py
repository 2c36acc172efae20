"""Backends for torch.compile with faults planted in them."""

import os
import time

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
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


def all_wrong(module, _inputs):
    return lambda *args: tuple(output + 1 for output in module(*args))


def wrong_at_11(module, inputs):
    return all_wrong(module, inputs) if inputs[0].shape[0] == 11 else module.forward


mul_is_wrong = replacing({aten.mul.Tensor: aten.add.Tensor})


def as_it_is(module, _inputs):
    return make_boxed_func(module.forward)


def scaling_gradients(factor):
    def backward(module, _inputs):
        return make_boxed_func(lambda *args: [None if grad is None else grad * factor for grad in module(*args)])

    return aot_autograd(fw_compiler=as_it_is, bw_compiler=backward)


no_gradients = scaling_gradients(0)
smaller_gradients = scaling_gradients(0.9)
doubled_gradients = scaling_gradients(2)


def ignores_retain_graph(module, _inputs):
    class Once(torch.autograd.Function):
        @staticmethod
        def forward(ctx, output):
            ctx.has_run = False
            return output.clone()

        @staticmethod
        def backward(ctx, grad):
            if ctx.has_run:
                raise RuntimeError("Trying to backward through the graph a second time")
            ctx.has_run = True
            return grad

    return lambda *args: tuple(Once.apply(output) for output in module(*args))


def quotes_a_refusal(_module, _inputs):
    """Only its traceback has the words of a deliberate refusal."""
    raise KeyError(len("cannot mutate tensors with frozen storage"))


def wrong_and_refuses_the_backward(module, inputs):
    def refuse(_grad):
        raise RuntimeError("this backend does not currently support double backward")

    def run(*args):
        outputs = all_wrong(module, inputs)(*args)
        outputs[0].register_hook(refuse)
        return outputs

    return run


def losing_writes(is_lost):
    """It takes back what the graph has written to some of its inputs."""

    def backend(module, _inputs):
        def run(*args):
            kept = [(t, t.detach().clone()) for t in args if isinstance(t, torch.Tensor) and is_lost(t)]
            outputs = module(*args)
            for tensor, values in kept:
                tensor.data.copy_(values)
            return outputs

        return run

    return backend


forgets_buffers = losing_writes(lambda t: t.is_floating_point() and not isinstance(t, torch.nn.Parameter))


def assumes_contiguous(module, _inputs):
    return lambda *args: module(*(t.as_strided(t.shape, torch.empty(t.shape).stride()) for t in args))


def slightly_off(module, _inputs):
    return lambda *args: tuple(output * 1.001 for output in module(*args))


def draws_in_a_wrong_backward(module, _inputs):
    def run(*args):
        outputs = module(*args)
        outputs[0].register_hook(lambda grad: grad + 1 + torch.rand(1))
        return outputs

    return run


def shows_its_settings(module, _inputs, **keywords):
    raise RuntimeError(f"{keywords} {torch._dynamo.config.specialize_int} {torch._inductor.config.cpp.threads}")


def wrong_once_dynamic(module, inputs):
    return all_wrong(module, inputs) if any(isinstance(value, torch.SymInt) for value in inputs) else module.forward
