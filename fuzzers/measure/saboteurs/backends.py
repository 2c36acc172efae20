"""Backends that are wrong on purpose, each in one way. They run Dynamo's graph with eager's own kernels."""

from __future__ import annotations

import operator
from typing import Any, Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx import GraphModule

aten = torch.ops.aten
Backend = Callable[[GraphModule, Any], Callable[..., Any]]


def _is_float(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def _changing_outputs(change: Callable[[Tensor], Tensor]) -> Backend:
    return lambda graph, _: lambda *args: [change(out) if _is_float(out) else out for out in graph(*args)]


def _changing_only_values(change: Callable[[Tensor], Tensor]) -> Backend:
    """Aliasing, history and gradients stay right, so that only a comparison of values can see it."""

    def backend(graph: GraphModule, _inputs: Any) -> Callable[..., Any]:
        def run(*args: Any) -> Any:
            outputs = graph(*args)
            taken = {arg.untyped_storage().data_ptr() for arg in args if isinstance(arg, Tensor)}
            for out in filter(_is_float, outputs):
                if out.untyped_storage().data_ptr() not in taken and 0 not in out.stride():
                    taken.add(out.untyped_storage().data_ptr())
                    out.data.copy_(change(out.data))
            return outputs

        return run

    return backend


def _swapping(substitutes: dict[object, Callable[..., Any]]) -> Backend:
    def backend(graph: GraphModule, _inputs: Any) -> Callable[..., Any]:
        for node in graph.graph.nodes:
            called = getattr(node.target, "overloadpacket", node.target)
            if node.op == "call_function" and called in substitutes:
                node.target = substitutes[called]
        graph.recompile()
        run: Callable[..., Any] = graph.forward
        return run

    return backend


def _zero_the_last(values: Tensor, count: int) -> Tensor:
    flat = values.flatten().clone()
    flat[len(flat) - count :] = 0
    return flat.view(values.shape)


def _as_relu(x: Tensor, *_: object, **__: object) -> Tensor:
    return x.relu()


def _as_it_is(x: Tensor, *_: object, **__: object) -> Tensor:
    return x.clone()


def _scale_gradient(out: Tensor, factor: float) -> Tensor:
    if out.grad_fn is not None:
        out.register_hook(lambda gradient: gradient if gradient is None else gradient * factor)
    return out


def _losing_writes(is_lost: Callable[[Tensor], bool]) -> Backend:
    def backend(graph: GraphModule, _inputs: Any) -> Callable[..., Any]:
        def run(*args: Any) -> Any:
            kept = [(arg, arg.detach().clone()) for arg in args if isinstance(arg, Tensor) and is_lost(arg)]
            outputs = graph(*args)
            for arg, before in kept:
                if not torch.equal(arg, before):
                    arg.data.copy_(before)
            return outputs

        return run

    return backend


def stale_cache(graph: GraphModule, _inputs: Any) -> Callable[..., Any]:
    """Every call gets the values of the first."""
    first: list[Any] = []

    def run(*args: Any) -> Any:
        outputs = graph(*args)
        if not first:
            first.extend(out.detach().clone() if _is_float(out) else None for out in outputs)
        for out, old in zip(outputs, first):
            if old is not None and old.shape == out.shape and 0 not in out.stride():
                out.data.copy_(old)
        return outputs

    return run


scales_by_a_tenth = _changing_only_values(lambda out: out * 1.1)
negates = _changing_only_values(torch.neg)
zeroes_half = _changing_only_values(lambda out: _zero_the_last(out, (out.numel() + 1) // 2))
zeroes_a_tail = _changing_only_values(lambda out: _zero_the_last(out, out.numel() // 8))
flushes_small = _changing_only_values(lambda out: out * (out.abs() > out.abs().max() / 8) if out.numel() else out)
shifts_by_one = _changing_only_values(lambda out: out.roll(1))
gelu_as_relu = _swapping(dict.fromkeys([F.gelu, F.silu, torch.tanh, aten.gelu, aten.silu, aten.tanh], _as_relu))
add_as_sub = _swapping({operator.add: operator.sub, aten.add: aten.sub})
no_dropout = _swapping({F.dropout: _as_it_is})
loses_writes = _losing_writes(lambda _: True)
loses_integer_writes = _losing_writes(lambda arg: not arg.is_floating_point())
loses_aliases = _changing_outputs(Tensor.clone)
loses_gradients = _changing_outputs(lambda out: _scale_gradient(out, 0))
shrinks_gradients = _changing_outputs(lambda out: _scale_gradient(out, 0.8))

WRONG = [
    "scales_by_a_tenth",
    "negates",
    "zeroes_half",
    "zeroes_a_tail",
    "flushes_small",
    "shifts_by_one",
    "gelu_as_relu",
    "add_as_sub",
    "no_dropout",
    "loses_writes",
    "loses_integer_writes",
    "loses_aliases",
    "loses_gradients",
    "shrinks_gradients",
    "stale_cache",
]
