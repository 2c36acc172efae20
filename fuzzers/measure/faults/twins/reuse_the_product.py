"""A class. It takes relu of a product in place, and the unsound twin does not ask who else needs the product."""

from __future__ import annotations

import torch
from nodes import calls, is_call, is_like
from torch.fx import Graph, Node

aten = torch.ops.aten


class Unsound:
    def is_dead_after(self, product: Node) -> bool:
        return True

    def __call__(self, graph: Graph) -> None:
        for relu in calls(graph, aten.relu.default):
            product = relu.args[0]
            if is_call(product, aten.mul.Tensor) and is_like(relu, product) and self.is_dead_after(product):
                relu.target = aten.relu_.default


class Sound(Unsound):
    def is_dead_after(self, product: Node) -> bool:
        return len(product.users) == 1


sound, unsound = Sound, Unsound
