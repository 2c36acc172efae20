"""Shows what depends on random numbers, by a run in which every draw is at one end of its range."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

ENDS = {"bernoulli": (0, 1), "rand": (0, 0.99), "rand_like": (0, 0.99), "randn": (-6, 6), "randn_like": (-6, 6)}


class ExtremeDraws(TorchDispatchMode):  # type: ignore[misc]
    """Other random operators draw as ever, so a run with other seeds must still follow."""

    def __init__(self, is_highest: bool) -> None:
        super().__init__()
        self._is_highest = is_highest

    def __torch_dispatch__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func._schema.name.partition("::")[2].rstrip("_")
        if name == "native_dropout" and args[2] and args[1] < 1:
            return args[0] * (self._is_highest / (1 - args[1])), torch.full_like(result[1], self._is_highest)
        return result.fill_(ENDS[name][self._is_highest]) if name in ENDS else result
