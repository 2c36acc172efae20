"""State in an attribute of a tensor."""

from typing import Any

import torch

weight = torch.nn.Parameter(torch.randn(8))
weight.main_grad = torch.zeros(8)


def fn(x: Any) -> Any:
    weight.main_grad.add_(x)
    return x * weight


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(8),) for _ in range(2)]
