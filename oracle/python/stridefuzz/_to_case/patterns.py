"""Turns the patterns that Inductor registers, such as those of attention, into small cases."""

from __future__ import annotations

import contextlib
import importlib

import torch

from .graph_cases import case_of_pattern


def registered_patterns() -> dict[str, str]:
    """The text of a case for each, by name. These are private interfaces, so a release may give none."""
    found: dict[str, str] = {}
    with contextlib.suppress(ImportError, AttributeError):
        importlib.import_module("torch._inductor.fx_passes.joint_graph").lazy_init()
        known = importlib.import_module("torch._inductor.pattern_matcher")._known_precompiled_patterns
        torch.manual_seed(0)
        for pattern in known:
            with contextlib.suppress(Exception):  # Some need a GPU.
                search, examples = pattern.search_fn, list(pattern.example_inputs)
                if search.__name__ not in found and examples[0].dtype == torch.float32:
                    found[search.__name__], _, _ = case_of_pattern(search, examples, pattern.scalar_workaround or {})
    return found
