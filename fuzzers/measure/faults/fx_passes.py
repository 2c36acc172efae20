"""FX passes for measuring the gate. The unsound ones give the right values when the graph is run alone."""

from __future__ import annotations

from typing import Callable

import torch
from torch.fx import Graph, Node

aten = torch.ops.aten


def _calls(graph: Graph, *targets: object) -> list[Node]:
    return [node for node in graph.nodes if node.target in targets]


def _is_like(node: Node, other: object) -> bool:
    """Of one shape, dtype and layout, so that one can stand for the other in whatever follows."""
    if not isinstance(other, Node):
        return False
    values = [node.meta.get("val"), other.meta.get("val")]
    facts = [str((v.shape, v.dtype, v.stride())) for v in values if isinstance(v, torch.Tensor)]
    return len(facts) == 2 and facts[0] == facts[1]


def _bypass(graph: Graph, target: object, source_of: Callable[[Node], object]) -> None:
    for node in _calls(graph, target):
        source = source_of(node)
        if _is_like(node, source):
            node.replace_all_uses_with(source)
            graph.erase_node(node)


def _is_float(node: Node) -> bool:
    return bool(node.meta["val"].dtype in (torch.float32, torch.float64))


def unsound_drop_clones(graph: Graph) -> None:
    _bypass(graph, aten.clone.default, lambda node: node.args[0])


def unsound_drop_times_one(graph: Graph) -> None:
    _bypass(graph, aten.mul.Tensor, lambda node: node.args[1] == 1 and node.args[0])


def unsound_drop_casts_to_the_same_dtype(graph: Graph) -> None:
    _bypass(graph, aten._to_copy.default, lambda node: node.args[0])


def unsound_drop_repeat_of_ones(graph: Graph) -> None:
    _bypass(graph, aten.repeat.default, lambda node: node.args[0])


def unsound_cancel_two_negations(graph: Graph) -> None:
    _bypass(graph, aten.neg.default, lambda node: node.args[0].target is node.target and node.args[0].args[0])


def unsound_merge_equal_sums(graph: Graph) -> None:
    first: dict[str, Node] = {}
    for node in _calls(graph, aten.sum.dim_IntList, aten.cumsum.default):
        earlier = first.setdefault(str((node.target, node.args, node.kwargs)), node)
        if earlier is not node:
            node.replace_all_uses_with(earlier)
            graph.erase_node(node)


def unsound_relu_in_place(graph: Graph) -> None:
    """Its operand has no other user in the graph, but it may be a view, or the caller's."""
    for node in _calls(graph, aten.relu.default):
        if len(node.args[0].users) == 1 and _is_like(node, node.args[0]):
            node.target = aten.relu_.default


def unsound_copy_small_slices(graph: Graph) -> None:
    for node in _calls(graph, aten.select.int):
        if node.meta["val"].is_contiguous():
            node.target = aten.select_copy.int


def sound_subtract_by_adding(graph: Graph) -> None:
    for node in _calls(graph, aten.sub.Tensor):
        if _is_float(node) and not node.kwargs:
            node.target = aten.add.Tensor
            node.kwargs = {"alpha": -1}


def sound_halve_by_multiplying(graph: Graph) -> None:
    for node in _calls(graph, aten.div.Tensor):
        if node.args[1] in (2, 4) and _is_float(node) and _is_like(node, node.args[0]):
            node.target = aten.mul.Tensor
            node.args = (node.args[0], 1 / node.args[1])


def sound_transpose_by_permuting(graph: Graph) -> None:
    for node in _calls(graph, aten.t.default):
        node.target = aten.permute.default
        node.args = (node.args[0], list(reversed(range(node.meta["val"].dim()))))


def sound_drop_clones_that_feed_arithmetic(graph: Graph) -> None:
    """A pointwise operator makes a new tensor, so nobody else sees the clone."""

    def source_of(node: Node) -> object:
        return all(user.target in (aten.add.Tensor, aten.mul.Tensor) for user in node.users) and node.args[0]

    # A write to an input could come between the clone and its reader.
    if not any(getattr(getattr(node.target, "_schema", None), "is_mutable", False) for node in graph.nodes):
        _bypass(graph, aten.clone.default, source_of)


def sound_all(graph: Graph) -> None:
    sound_subtract_by_adding(graph)
    sound_halve_by_multiplying(graph)
    sound_transpose_by_permuting(graph)
    sound_drop_clones_that_feed_arithmetic(graph)
