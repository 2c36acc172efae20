"""A function that returns a new graph. The unsound twin also cancels flips whose result the caller gets."""

from __future__ import annotations

from typing import Callable

import torch
from nodes import calls, is_call, is_like, is_only_read, replace
from torch.fx import Graph, Node

aten = torch.ops.aten


def _without_double_flips(graph: Graph, may_go: Callable[[Node], bool]) -> Graph:
    new = Graph()
    new.output(new.graph_copy(graph, {}))
    for outer in calls(new, aten.flip.default):
        inner = outer.args[0]
        cancels = is_call(inner, aten.flip.default) and inner.args[1] == outer.args[1]
        if cancels and is_like(outer, inner.args[0]) and may_go(outer):
            replace(outer, inner.args[0])
    return new


def sound(graph: Graph) -> Graph:
    return _without_double_flips(graph, is_only_read)


def unsound(graph: Graph) -> Graph:
    return _without_double_flips(graph, lambda _: True)
