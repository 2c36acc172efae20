"""A write through a view of an argument, and views among the results."""

from typing import Any

import torch


def fn(x: Any) -> Any:
    x[1:].mul_(2)
    y = x + 1
    return x[0], y, y.t()


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(3, 4),) for _ in range(2)]
