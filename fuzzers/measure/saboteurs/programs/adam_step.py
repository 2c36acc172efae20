"""A step of Adam inside the compiled function."""

from typing import Any

import torch

weight = torch.nn.Parameter(torch.randn(8, 8))
optimizer = torch.optim.Adam([weight], lr=0.1)


def fn(x: Any) -> Any:
    loss = torch.tanh(x @ weight).square().sum()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.detach()


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(4, 8),) for _ in range(2)]
