"""An EfficientNet from timm in training, which updates its running statistics."""

from typing import Any

import timm
import torch

model = timm.create_model("test_efficientnet", num_classes=5).train()
model.blocks = model.blocks[:2]
model.conv_head = torch.nn.Conv2d(24, model.conv_head.out_channels, 1)


def fn(images: torch.Tensor) -> Any:
    return model(images)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(4, 3, 32, 32),)]
