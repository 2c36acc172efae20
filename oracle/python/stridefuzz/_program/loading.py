"""Loads what a user names as FILE.py:NAME or module:NAME."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from typing import Any

from .program import BadProgram, BadUsage, guarded, load_module, look_for_modules_beside


@functools.lru_cache(maxsize=None)
def names_in(source: str) -> dict[str, Any]:
    """Each file runs once, since it may be both a pass and the library of that pass's operators."""
    if not source.lower().endswith(".py"):
        look_for_modules_beside(source)
        return dict(vars(guarded(source, lambda: importlib.import_module(source))))
    if source != os.path.abspath(source):
        return names_in(os.path.abspath(source))
    with guarded(source, lambda: open(source, encoding="utf-8-sig")) as file:  # noqa: SIM115
        return vars(load_module(guarded(source, file.read), source, f"stridefuzz_file{len(sys.modules)}"))


def load_named(spec: str, role: str) -> Any:
    """NAME may go on with attributes and indices, as in `Passes.fuse` or `pass_patterns.1`."""
    source, _, name = spec.rpartition(":")
    first, *rest = name.split(".")
    try:
        found = names_in(source)[first]
        for part in rest:
            found = found[int(part)] if part.isdigit() else getattr(found, part)
    except BadProgram as error:
        raise BadUsage(f"cannot load the {role} from {error}") from None
    except (AttributeError, LookupError, TypeError):
        raise BadUsage(f"{source} defines no function '{name}'") from None
    return found
