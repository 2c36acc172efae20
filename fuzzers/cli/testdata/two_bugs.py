"""Backends and a pass with one old bug each. With NEW_BUG=1, each has a second."""

import os

import torch


def drop_clones(graph):
    for node in list(graph.nodes):
        if node.target is not torch.ops.aten.clone.default or node.kwargs:
            continue
        if "NEW_BUG" in os.environ:
            node.target = torch.ops.aten.zeros_like.default
        else:
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)


def lower_one_node(node):
    if "flip" in str(node.target):
        raise NotImplementedError("flip is not supported yet")
    if "neg" in str(node.target) and "NEW_BUG" in os.environ:
        raise IndexError("list index out of range")


def raises(module, _):
    for node in module.graph.nodes:
        lower_one_node(node)
    return module.forward


def leaves_out(module, _):
    names = ["flip", "neg"] if "NEW_BUG" in os.environ else ["flip"]
    for node in module.graph.nodes:
        if any(name in str(node.target) for name in names):
            node.op, node.target, node.args = "call_method", "clone", node.args[:1]
    module.recompile()
    return module.forward


def adds_one(module, _):
    return module.forward if "MENDED" in os.environ else lambda *args: [result + 1 for result in module(*args)]
