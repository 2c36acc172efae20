"""Saves the graphs of a program as cases: in short runs of nodes, with small sizes, and with none of its data."""

from __future__ import annotations

import contextlib
import os
import zlib
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from .._diverge import pieces
from .._diverge.graph_call import Modes
from .._program.program import tensors_in
from .._to_case.graph_cases import case_of_call

NODES = 12  # Of one seed. A run that does not work at small sizes is halved.


def _example_of(node: Node) -> Any:
    """Symbols become the sizes of the first call."""

    def concrete(value: Any) -> Any:
        if isinstance(value, Tensor):
            return torch.empty([concrete(size) for size in value.shape], dtype=value.dtype, device="meta")
        if isinstance(value, (tuple, list)):
            return tuple(map(concrete, value))
        return value.node.hint if isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)) else value

    return concrete(node.meta["example_value"])


def _case_of(nodes: list[Node]) -> str:
    piece = pieces.cut(nodes, _example_of, Modes.now())
    examples = [*piece.inputs.values(), *(_example_of(node) for node in piece.nodes if "example_value" in node.meta)]
    sizes = pieces.smaller_sizes(tensor.shape for tensor in tensors_in(examples))
    names: dict[str, Any] = {}
    exec(piece.function(sizes).replace('"cuda', '"cpu').replace('"cpu:0"', '"cpu"'), names)
    shapes = [([sizes.get(size, size) for size in t.shape], t.dtype) for t in piece.inputs.values()]
    torch.default_generator.manual_seed(0)
    inputs = [
        (torch.randint(1, 9, shape) / 4 if dtype.is_floating_point else torch.randint(2, shape)).to(dtype)
        for shape, dtype in shapes
    ]
    return case_of_call(names["fn"], inputs)


def _cases_of(nodes: list[Node]) -> list[str]:
    with contextlib.suppress(Exception), Modes(False, False, ((False, torch.bfloat16),) * 2).entered():
        return [_case_of(nodes)]
    return _cases_of(nodes[: len(nodes) // 2]) + _cases_of(nodes[len(nodes) // 2 :]) if len(nodes) > 1 else []


def save_seeds(module: GraphModule, folder: str) -> None:
    nodes = pieces.computing_nodes(module)
    for text in (text for start in range(0, len(nodes), NODES) for text in _cases_of(nodes[start : start + NODES])):
        with open(os.path.join(folder, f"{zlib.crc32(text.encode()):08x}.case"), "w", encoding="utf-8") as file:
            file.write(text)
