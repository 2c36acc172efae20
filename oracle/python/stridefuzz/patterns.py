"""Turns the patterns that Inductor registers, such as those of attention, into small cases."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import operator
from typing import Any, Callable

import torch
from torch import Tensor

from .case_text import Block, CannotKeep, Text, constant

SIZES = (2, 3, 4, 5)  # They stand for the example's sizes above 1, in order.


def name_of(op: Any) -> str:
    schema = op._schema
    if not schema.name.startswith("aten::"):
        raise CannotKeep(schema.name)
    return str(schema.name[len("aten::") :] + (f".{schema.overload_name}" if schema.overload_name else ""))


def _small(examples: list[Tensor]) -> list[Tensor]:
    sizes = sorted({size for example in examples for size in example.shape if size > 1})
    smaller = dict(zip(sizes, SIZES))
    tensors = []
    for example in examples:
        shape = [smaller.get(size, 1) for size in example.shape]
        values = torch.randint(-4, 5, shape) / 4 if shape else torch.tensor(2.0)
        tensors.append((values > -0.75 if example.dtype == torch.bool else values).to(example.dtype))
    return tensors


def _text_of(graph: Any, inputs: list[Tensor]) -> str:
    fn = Block("v")
    values: dict[Any, Any] = {}
    for node in graph.nodes:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
        if node.op == "placeholder":
            values[node] = Text.variable(f"a{len(values)}")
        elif node.op == "get_attr":
            held = operator.attrgetter(node.target)(graph.owning_module)
            values[node] = fn.one("tensor", held.dtype, list(held.shape), held.reshape(-1).tolist())
        elif node.op == "call_function":
            values[node] = fn.one(name_of(node.target), *args, **kwargs)
    call = Block("x")
    literals = [call.one("tensor", t.dtype, list(t.shape), t.reshape(-1).tolist()) for t in inputs]
    heading = f"fn({', '.join(f'a{i}' for i in range(len(inputs)))}):"
    results = [constant(result) for result in (args[0] if isinstance(args[0], (list, tuple)) else args)]
    return f"stridefuzz case 1\n{fn.text(heading, results)}{call.text('call:', literals)}"


def _case_of(search: Callable[..., object], examples: list[Tensor], scalars: dict[str, object]) -> str:
    """Traced before any decomposition, since how `matmul` decomposes depends on the layouts."""
    make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
    numbers = {name: 0.0 if "dropout" in name else 2.0 for name in scalars}
    names = [name for name in inspect.signature(search).parameters if name not in numbers]
    inputs = _small(examples)
    traced = make_fx(lambda *tensors: search(**dict(zip(names, tensors)), **numbers), pre_dispatch=True)(*inputs)
    return _text_of(traced.graph, inputs)


def registered_patterns() -> dict[str, str]:
    """The text of a case for each, by name. These are private interfaces, so a release may give none."""
    found: dict[str, str] = {}
    with contextlib.suppress(ImportError, AttributeError):
        importlib.import_module("torch._inductor.fx_passes.joint_graph").lazy_init()
        known = importlib.import_module("torch._inductor.pattern_matcher")._known_precompiled_patterns
        torch.manual_seed(0)
        for pattern in known:
            with contextlib.suppress(Exception):  # Some work only at the example's own sizes.
                search, examples = pattern.search_fn, list(pattern.example_inputs)
                if search.__name__ not in found and examples[0].dtype == torch.float32:
                    found[search.__name__] = _case_of(search, examples, pattern.scalar_workaround or {})
    return found
