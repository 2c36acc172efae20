"""State in globals."""

from typing import Any

import torch

total = torch.zeros(8)
steps = torch.zeros((), dtype=torch.int64)


def fn(x: Any) -> Any:
    total.add_(x)
    steps.add_(1)
    return total / steps


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(8),) for _ in range(2)]
