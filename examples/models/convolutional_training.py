"""The loss of a small convolutional net with BatchNorm, in training. It also imports, and runs on the engine."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# A case bounds rounding by the worst that can happen, which in float32 grows too wide over so many layers.
torch.set_default_dtype(torch.float64)

net = nn.Sequential(
    nn.Conv2d(2, 4, 3, padding=1),
    nn.BatchNorm2d(4),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(4, 4, 3, stride=2, padding=1, groups=2),
    nn.BatchNorm2d(4),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(4, 3),
)


def fn(images: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(net(images), labels)


def calls() -> list[tuple[Tensor, Tensor]]:
    return [(torch.randn(3, 2, 8, 8), torch.tensor([0, 2, 1])) for _ in range(2)]
