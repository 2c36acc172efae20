"""A function of a Graph. It sums the source of a transpose, and the unsound twin drops the transpose for all."""

from __future__ import annotations

import torch
from nodes import calls, is_call
from torch.fx import Graph, Node

aten = torch.ops.aten


def _sums_of_transposes(graph: Graph) -> list[Node]:
    return [node for node in calls(graph, aten.sum.default) if is_call(node.args[0], aten.t.default)]


def sound(graph: Graph) -> None:
    for node in _sums_of_transposes(graph):
        node.update_arg(0, node.args[0].args[0])


def unsound(graph: Graph) -> None:
    for node in _sums_of_transposes(graph):
        node.args[0].replace_all_uses_with(node.args[0].args[0])
