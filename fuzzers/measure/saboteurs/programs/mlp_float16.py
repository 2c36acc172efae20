"""A small network in float16."""

from typing import Any

import torch

net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.Linear(16, 8)).half()


def fn(x: Any) -> Any:
    return net(x) + x


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(4, 8).half(),) for _ in range(2)]
