"""State behind a long list."""

from typing import Any

import torch

vocabulary = [*range(250_000), torch.zeros(8)]
counts = {"tokens": [torch.zeros(8)]}


def fn(x: Any) -> Any:
    counts["tokens"][0].add_(x)
    return x * len(vocabulary)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(8),) for _ in range(2)]
