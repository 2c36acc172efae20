"""Takes a slice that ends at -1 for the whole, as if that were a size in a reshape."""

import torch


def drop_whole_slices(graph):
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.slice.Tensor):
        if len(node.args) == 4 and node.args[2:] == (0, -1):
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)
