"""Six transformer layers in bfloat16."""

from typing import Any

import torch

layers = [torch.nn.TransformerEncoderLayer(32, 4, 64, 0.0, "gelu", batch_first=True) for _ in range(6)]
net = torch.nn.Sequential(*layers).bfloat16().requires_grad_(False)


def fn(x: Any) -> Any:
    return net(x)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(2, 8, 32).bfloat16(),)]
