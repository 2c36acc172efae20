"""Probabilities of very different sizes, in bfloat16."""

from typing import Any

import torch


def fn(x: Any) -> Any:
    return torch.softmax(x, -1)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.tensor([0.0, -5.5, -6.0, -7.0, -1.0, -2.0, -3.0, -0.5]).bfloat16(),)]
