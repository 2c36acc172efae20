"""A function of a GraphModule. The unsound twin gives back the source itself, which a later write then reaches."""

from __future__ import annotations

import operator
from typing import Iterator

import torch
from nodes import calls, is_call, is_like, replace
from torch.fx import GraphModule, Node

aten = torch.ops.aten


def _rejoined(module: GraphModule) -> Iterator[tuple[Node, Node]]:
    """Each cat of all the parts of a split, in their order, and what was split."""
    for cat in calls(module.graph, aten.cat.default):
        parts = list(cat.args[0])
        split = parts[0].args[0] if is_call(parts[0], operator.getitem) else None
        is_whole = all(is_call(part, operator.getitem) and part.args == (split, i) for i, part in enumerate(parts))
        if split is not None and is_whole and is_call(split, aten.split.Tensor) and is_like(cat, split.args[0]):
            yield cat, split.args[0]


def sound(module: GraphModule) -> None:
    for cat, source in _rejoined(module):
        cat.target, cat.args, cat.kwargs = aten.clone.default, (source,), {"memory_format": torch.preserve_format}


def unsound(module: GraphModule) -> None:
    for cat, source in _rejoined(module):
        replace(cat, source)
