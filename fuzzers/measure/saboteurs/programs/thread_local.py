"""State in a thread-local."""

import threading
from typing import Any

import torch

local = threading.local()
local.total = torch.zeros(8)


def fn(x: Any) -> Any:
    local.total.add_(x)
    return x + 2


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(8),) for _ in range(2)]
