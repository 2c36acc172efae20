"""A layer under autocast."""

from typing import Any

import torch

net = torch.nn.Linear(8, 8)


def fn(x: Any) -> Any:
    with torch.autocast("cpu", torch.bfloat16):
        return torch.tanh(net(x)) + x


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(4, 8),) for _ in range(2)]
