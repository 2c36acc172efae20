"""Turns the patterns that Inductor registers, such as those of attention, into small cases."""

from __future__ import annotations

import contextlib

import torch

from .._torch_internals import PATTERNS
from .graph_cases import case_of_pattern


def registered_patterns() -> dict[str, str]:
    """The text of a case for each, by name."""
    if not PATTERNS.is_present():
        return {}
    found: dict[str, str] = {}
    PATTERNS.register_all()
    torch.manual_seed(0)
    for pattern in PATTERNS.registered:
        with contextlib.suppress(Exception):  # Some need a GPU.
            search, examples = pattern.search_fn, list(pattern.example_inputs)
            if search.__name__ not in found and examples[0].dtype == torch.float32:
                found[search.__name__], _, _ = case_of_pattern(search, examples, pattern.scalar_workaround or {})
    return found
