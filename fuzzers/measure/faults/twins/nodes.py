"""What the twins ask of a graph."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, Node


def calls(graph: Graph, target: object) -> list[Node]:
    return [node for node in graph.nodes if node.target is target]


def is_call(value: Any, target: object) -> bool:
    return isinstance(value, Node) and value.target is target


def is_like(node: Node, other: Any) -> bool:
    """Of one shape, dtype and layout, so that one can stand for the other in whatever follows."""
    values = [one.meta.get("val") for one in (node, other) if isinstance(one, Node)]
    facts = [str((v.shape, v.dtype, v.stride())) for v in values if isinstance(v, torch.Tensor)]
    return len(facts) == 2 and facts[0] == facts[1]


def is_only_read(node: Node) -> bool:
    """Each user makes a new tensor of it, and no write comes before the last of them."""
    readers = set(node.users)
    for other in node.graph.nodes:
        readers.discard(other)
        if readers and getattr(getattr(other.target, "_schema", None), "is_mutable", False):
            return False
    return all(
        torch.Tag.pointwise in getattr(user.target, "tags", ()) and not user.target._schema.is_mutable
        for user in node.users
    )


def replace(node: Node, other: Node) -> None:
    node.replace_all_uses_with(other)
    node.graph.erase_node(node)
