"""State in the buffers of a module."""

from typing import Any

import torch

net = torch.nn.BatchNorm1d(8)


def fn(x: Any) -> Any:
    return net(x)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(6, 8),) for _ in range(2)]
