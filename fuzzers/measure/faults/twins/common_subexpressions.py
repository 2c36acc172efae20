"""An instance of CustomGraphPass. The unsound twin also merges results that the caller gets."""

from __future__ import annotations

from typing import Callable

import torch
from nodes import calls, is_only_read, replace
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch.fx import Graph, Node

aten = torch.ops.aten


class MergeCosines(CustomGraphPass):  # type: ignore[misc]
    def __init__(self, may_go: Callable[[Node], bool]) -> None:
        self.may_go = may_go

    def __call__(self, graph: Graph) -> None:
        first: dict[Node, Node] = {}
        for node in calls(graph, aten.cos.default):
            earlier = first.setdefault(node.args[0], node)
            if earlier is not node and self.may_go(node):
                replace(node, earlier)

    def uuid(self) -> None:
        return None


sound = MergeCosines(is_only_read)
unsound = MergeCosines(lambda _: True)
