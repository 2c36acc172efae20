"""A vision transformer from timm, all in bfloat16."""

from typing import Any

import torch
from timm.models.vision_transformer import VisionTransformer

model = VisionTransformer(img_size=16, patch_size=4, num_classes=5, embed_dim=32, depth=1, num_heads=4).bfloat16()


def fn(images: torch.Tensor) -> Any:
    return model(images)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(2, 3, 16, 16).bfloat16(),)]
