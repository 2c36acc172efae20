"""An inference-aware pass. It reduces over flat memory, and the unsound twin takes any tensor to be dense."""

from __future__ import annotations

import torch
from nodes import calls
from torch._inductor.custom_graph_pass import CustomInferenceAwareGraphPass
from torch.fx import Graph

aten = torch.ops.aten


class FlatMaximum(CustomInferenceAwareGraphPass):  # type: ignore[misc]
    def __init__(self, checks_layout: bool) -> None:
        self.checks_layout = checks_layout

    def __call__(self, graph: Graph, is_inference: bool) -> None:
        for node in calls(graph, aten.max.default) if is_inference else []:
            source = node.args[0]
            value = source.meta["val"]
            is_static = all(isinstance(number, int) for number in (*value.shape, *value.stride()))
            if source.op == "placeholder" and is_static and (not self.checks_layout or value.is_contiguous()):
                with graph.inserting_before(node):
                    flat = graph.call_function(aten.as_strided.default, (source, [value.numel()], [1]))
                flat.meta["val"] = value.as_strided([value.numel()], [1])
                node.args = (flat,)

    def uuid(self) -> None:
        return None


sound = FlatMaximum(checks_layout=True)
unsound = FlatMaximum(checks_layout=False)
