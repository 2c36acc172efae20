"""A factory. It fills a view in place where it has one user, and the unsound twin does not ask whose memory that is."""

from __future__ import annotations

from typing import Callable

import torch
from nodes import calls, is_call, is_like
from torch.fx import Graph, Node

aten = torch.ops.aten


def _clamp_in_place(owns: Callable[[Node], bool]) -> Callable[[Graph], None]:
    def run(graph: Graph) -> None:
        for node in calls(graph, aten.clamp_min.default):
            operand = node.args[0]
            if len(operand.users) == 1 and operand.op != "placeholder" and is_like(node, operand) and owns(operand):
                node.target = aten.clamp_min_.default

    return run


def sound() -> Callable[[Graph], None]:
    return _clamp_in_place(lambda operand: is_call(operand, aten.neg.default))


def unsound() -> Callable[[Graph], None]:
    return _clamp_in_place(lambda operand: is_call(operand, aten.neg.default) or is_call(operand, aten.view.default))
