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
            is_a_copy = is_call(value, aten.copy.default) and value.args[0] is target and not write.users
            if not is_a_copy or value.args[1].op == "placeholder":
                continue
            if not self.checks_readers or self._is_out_of_reach(module, {value, value.args[1], write}):
                value.args[1].append(value)
                value.append(write)
        return PassResult(module, True)

    @staticmethod
    def _is_out_of_reach(module: GraphModule, known: set[torch.fx.Node]) -> bool:
        """Any input may share its memory."""
        return all(set(node.users) <= known for node in module.graph.nodes if node.op == "placeholder")


sound = WriteEarly(checks_readers=True)
unsound = WriteEarly(checks_readers=False)
