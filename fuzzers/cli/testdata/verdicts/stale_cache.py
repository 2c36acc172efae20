"""Unsound. It remembers constants by node name and forgets to clear that between graphs."""

import torch

aten = torch.ops.aten
constants = {}


def run(graph):
    for n in graph.nodes:
        if n.target in (aten.add.Tensor, aten.add.Scalar, aten.mul.Tensor, aten.mul.Scalar) and type(n.args[1]) is int:
            with graph.inserting_before(n):
                graph.call_function(aten.zeros.default, ([1],))
            n.args = (n.args[0], constants.setdefault(n.name, n.args[1]), *n.args[2:])
