"""A PassBase. It writes an input as soon as the new value is there, and the unsound twin overlooks later readers."""

from __future__ import annotations

import torch
from nodes import calls, is_call
from torch.fx import GraphModule
from torch.fx.passes.infra.pass_base import PassBase, PassResult

aten = torch.ops.aten


class WriteEarly(PassBase):  # type: ignore[misc]
    def __init__(self, checks_readers: bool) -> None:
        self.checks_readers = checks_readers

    def call(self, module: GraphModule) -> PassResult:
        for write in calls(module.graph, aten.copy_.default):
            target, value = write.args[:2]
            if not is_call(value, aten.add.Tensor) or value.args[0] is not target or write.users:
                continue
            if not self.checks_readers or self._is_out_of_reach(module, target, {value, write}):
                value.append(write)
        return PassResult(module, True)

    @staticmethod
    def _is_out_of_reach(module: GraphModule, target: torch.fx.Node, known: set[torch.fx.Node]) -> bool:
        """Any other input may share its memory."""
        others = [node for node in module.graph.nodes if node.op == "placeholder" and node is not target]
        return set(target.users) == known and all(set(node.users) <= known for node in others)


sound = WriteEarly(checks_readers=True)
unsound = WriteEarly(checks_readers=False)
