"""Turns the patterns that Inductor registers, such as those of attention, into small cases."""

from __future__ import annotations

import contextlib
import itertools
import random
import sys
from typing import Any, Iterator

import torch

from .._passes.draft import SHAPES, Draft
from .._passes.pass_forms import is_a
from .._to_case.graph_cases import case_of_call, case_of_pattern
from .._torch_internals import PACKAGE_OF_PATTERNS, PATTERNS

TRIES_FOR_A_TREE = 12
CASES_OF_A_TREE = 3


def _trees() -> dict[str, Any]:
    """Of the patterns that are written as trees, by their handlers. Those of oneDNN need frozen weights."""
    modules = [module for name, module in sys.modules.items() if name.startswith(PACKAGE_OF_PATTERNS)]
    held = [value for module in modules for value in vars(module).values()]
    held += [item for value in held if isinstance(value, (list, dict)) for item in _items_of(value)]
    entries = [e for one in held if is_a(one, "PatternMatcherPass") for es in one.patterns.values() for e in es]
    return {
        f"{entry.handler.__name__} {entry.pattern!r:.300}": entry.pattern
        for entry in entries
        if hasattr(entry, "handler") and not entry.handler.__module__.endswith(("mkldnn_fusion", "quantization"))
    }


def _items_of(container: Any) -> Any:
    return container.values() if isinstance(container, dict) else container


def _grown_from(tree: Any) -> Iterator[str]:
    for seed in range(TRIES_FOR_A_TREE):
        with contextlib.suppress(Exception):  # Most guesses are no valid call.
            rng = random.Random(seed)
            draft = Draft(rng, [], rng.choice(SHAPES))
            draft.grow(tree)
            yield case_of_call(draft.finish(), draft.inputs)


def registered_patterns() -> list[tuple[str, str]]:
    """The texts of some cases for each, with its name."""
    if not PATTERNS.is_present():
        return []
    found: dict[str, str] = {}
    PATTERNS.register_all()
    torch.manual_seed(0)
    for pattern in PATTERNS.registered:
        with contextlib.suppress(Exception):  # Some need a GPU.
            search, examples = pattern.search_fn, list(pattern.example_inputs)
            if search.__name__ not in found and examples[0].dtype == torch.float32:
                found[search.__name__], _, _ = case_of_pattern(search, examples, pattern.scalar_workaround or {})
    grown = [
        (name.partition(" ")[0], text)
        for name, tree in _trees().items()
        for text in itertools.islice(_grown_from(tree), CASES_OF_A_TREE)
    ]
    return [*found.items(), *grown]
