"""A training step with dropout, whose backward is outside the compiled function."""

from typing import Any

import torch

net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.Dropout(0.2), torch.nn.Linear(8, 2))
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)


def CALLER(f: Any, x: Any) -> None:
    f(x).square().sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def fn(x: Any) -> Any:
    return net(x)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(4, 8),) for _ in range(2)]
