"""A PatternMatcherPass from an example. The unsound kernel starts at the storage, whatever the offset."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch._inductor.pattern_matcher import PatternMatcherPass, fwd_only, register_replacement


def _add_relu(a: Tensor, b: Tensor) -> Tensor:
    return torch.relu(a + b)


def _add_relu_from_the_start(a: Tensor, b: Tensor) -> Tensor:
    return _add_relu(a.as_strided(a.shape, a.stride(), 0), b)


def _adds_two_tensors(match: Any) -> bool:
    are_tensors = all(isinstance(getattr(node, "meta", {}).get("val"), Tensor) for node in match.kwargs.values())
    return are_tensors and not any(node.kwargs for node in match.nodes)


def _fusion(name: str, kernel: Any) -> PatternMatcherPass:
    op = torch.library.custom_op(f"twins::{name}", kernel, mutates_args=(), schema="(Tensor a, Tensor b) -> Tensor")
    op.register_fake(_add_relu)
    patterns = PatternMatcherPass()
    examples = [torch.empty(4, 8), torch.empty(4, 8)]
    register_replacement(_add_relu, lambda a, b: op(a, b), examples, fwd_only, patterns, _adds_two_tensors)
    return patterns


def sound() -> PatternMatcherPass:
    return _fusion("add_relu", _add_relu)


def unsound() -> PatternMatcherPass:
    return _fusion("add_relu_from_the_start", _add_relu_from_the_start)
