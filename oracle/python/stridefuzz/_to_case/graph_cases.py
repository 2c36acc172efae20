"""Traces a function of tensors into the text of a case, to serve as a seed. Unlike an import, it keeps only values."""

from __future__ import annotations

import importlib
import inspect
import operator
from typing import Any, Callable, Sequence

import torch
from torch import Tensor

from .case_text import Block, CannotKeep, Text, constant, operator_name

SIZES = (2, 3, 4, 5)  # They stand for an example's sizes above 1, in order.
MOST_ELEMENTS = 4096


def _like(examples: Sequence[Tensor], shrinks: bool) -> list[Tensor]:
    sizes = sorted({size for example in examples for size in example.shape if size > 1})
    chosen = dict(zip(sizes, SIZES if shrinks else sizes))
    tensors = []
    for example in examples:
        shape = [chosen.get(size, 1) for size in example.shape]
        values = torch.randint(-4, 5, shape) / 4 if shape else torch.tensor(2.0)
        tensors.append((values > -0.75 if example.dtype == torch.bool else values).to(example.dtype))
    return tensors


def _literal(block: Block, tensor: Tensor) -> Text:
    if tensor.numel() > MOST_ELEMENTS:
        raise CannotKeep(f"a tensor of {tensor.numel()} elements")
    return block.one("tensor", tensor.dtype, list(tensor.shape), tensor.reshape(-1).tolist())


def _call_on_copies(fn: Block, op: Any, **arguments: Any) -> list[Text | None]:
    """What auto_functionalized stands for."""
    written = [slot.name for slot in op._schema.arguments if slot.alias_info is not None and slot.alias_info.is_write]
    arguments.update({name: fn.one("clone", arguments[name]) for name in written})
    results: list[Text | None] = [*fn.add(operator_name(op), results=len(op._schema.returns), pure=False, **arguments)]
    return [*(results or [None]), *(arguments[name] for name in written)]


def _text_of(graph: Any, inputs: list[Tensor]) -> str:
    fn = Block("v")
    values: dict[Any, Any] = {}
    for node in graph.nodes:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
        if node.op == "placeholder":
            values[node] = Text.variable(f"a{len(values)}")
        elif node.op == "get_attr":
            values[node] = _literal(fn, operator.attrgetter(node.target)(graph.owning_module).detach())
        elif node.target is operator.getitem:
            values[node] = args[0][args[1]]
        elif str(node.target) == "auto_functionalized":
            values[node] = _call_on_copies(fn, *args, **kwargs)
        elif node.op == "call_function":
            value = node.meta.get("val")
            count = len(value) if isinstance(value, (list, tuple)) else len(node.target._schema.returns)
            results = fn.add(
                operator_name(node.target), *args, results=count, pure=not node.target._schema.is_mutable, **kwargs
            )
            values[node] = results if isinstance(value, (list, tuple)) or not results else results[0]
    call = Block("x")
    literals = [_literal(call, tensor) for tensor in inputs]
    heading = f"fn({', '.join(f'a{i}' for i in range(len(inputs)))}):"
    results = [constant(result) for result in (args[0] if isinstance(args[0], (list, tuple)) else args) if result]
    return f"stridefuzz case 1\n{fn.text(heading, results)}{call.text('call:', literals)}"


def case_of_call(function: Callable[..., object], inputs: list[Tensor]) -> str:
    """Traced before any decomposition, since how `matmul` decomposes depends on the layouts."""
    make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
    copies = [tensor.detach().clone() for tensor in inputs]
    return _text_of(make_fx(lambda *tensors: function(*tensors), pre_dispatch=True)(*copies).graph, inputs)


def case_of_pattern(
    search: Callable[..., object], examples: Sequence[Tensor], scalars: dict[str, object]
) -> tuple[str, Callable[..., object], list[Tensor]]:
    """With the function and the inputs that were traced. Those are small, unless the pattern fixes its sizes."""
    numbers = {name: 0.0 if "dropout" in name else 2.0 for name in scalars}
    names = [name for name in inspect.signature(search).parameters if name not in numbers]

    def function(*tensors: Tensor) -> object:
        return search(**dict(zip(names, tensors)), **numbers)

    try:
        inputs = _like(examples, shrinks=True)
        return case_of_call(function, inputs), function, inputs
    except RuntimeError:
        inputs = _like(examples, shrinks=False)
        return case_of_call(function, inputs), function, inputs
