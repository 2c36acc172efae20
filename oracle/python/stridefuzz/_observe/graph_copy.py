"""A graph to keep, since a backend or a pass may rewrite the one that it gets."""

from __future__ import annotations

import copy

from torch.fx import GraphModule


def copy_of(module: GraphModule) -> GraphModule:
    """Tensors are shared."""
    twin = GraphModule(module, copy.deepcopy(module.graph))
    for name, child in module.named_children():
        if isinstance(child, GraphModule):
            setattr(twin, name, copy_of(child))
    return twin
