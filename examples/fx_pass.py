"""A pass that is right on values, and wrong: its result may now be the caller's own tensor."""

import torch

aten = torch.ops.aten


def drop_clones(graph: torch.fx.Graph) -> None:
    for node in list(graph.nodes):
        if node.target is aten.clone.default and not node.kwargs:
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)
