"""A PatternMatcherPass from a tree. Its kernel runs over flat elements, and the unsound twin lets `b` broadcast."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor
from torch._inductor.pattern_matcher import CallFunction, KeywordArg, PatternMatcherPass, register_graph_pattern

aten = torch.ops.aten


def _flat_distance(a: Tensor, b: Tensor) -> Tensor:
    wrapped = b.flatten()[torch.arange(a.numel()) % max(b.numel(), 1)]
    return torch.abs(a - wrapped.view(a.shape), out=torch.empty_like(a))


distance = torch.library.custom_op("twins::distance", _flat_distance, mutates_args=())
distance.register_fake(lambda a, b: torch.empty_like(a))


def _fusion(takes: Callable[[Tensor, Tensor], bool]) -> PatternMatcherPass:
    def fits(match: Any) -> bool:
        if not all(isinstance(node, torch.fx.Node) and not node.kwargs for node in match.kwargs.values()):
            return False
        a, b, result = (node.meta.get("val") for node in (match.kwargs["a"], match.kwargs["b"], match.output_node()))
        is_plain = all(isinstance(t, Tensor) and t.dtype == torch.float32 for t in (a, b))
        has_keywords = any(node.kwargs for node in match.nodes)
        return is_plain and not has_keywords and _layout(a) == _layout(result) and takes(a, b)

    def replace(match: Any, a: object, b: object) -> None:
        match.replace_by_example(lambda a, b: distance(a, b), [a, b])

    patterns = PatternMatcherPass()
    tree = CallFunction(aten.abs.default, CallFunction(aten.sub.Tensor, KeywordArg("a"), KeywordArg("b")))
    register_graph_pattern(tree, fits, pass_dict=patterns)(replace)
    return patterns


def _layout(tensor: Tensor) -> str:
    return str((tensor.shape, tensor.stride()))


sound = _fusion(lambda a, b: str(a.shape) == str(b.shape))
unsound = _fusion(lambda a, b: True)
