"""Says what code Inductor really generates, since it falls back on scalar C++ without a word."""

from __future__ import annotations

import contextlib
import os
from typing import Callable
from unittest import mock

from .._torch_internals import CODE_GENERATION


def probe_vector_instructions() -> None:
    """Inductor remembers in TMPDIR that a probe has passed, and would believe that of another Python too."""
    is_file = os.path.isfile
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch("os.path.isfile", lambda f: not str(f).endswith(".load_ok") and is_file(f)))
        stack.enter_context(mock.patch.dict(os.environ, PYTHONSAFEPATH="1"))  # The probe is a `python -c`.
        CODE_GENERATION.usable_vectors()


def _name_of(source: str) -> str:
    if "@triton.jit" in source:
        return "Triton kernels"
    if "at::vec::" in source:
        return f"C++ with {CODE_GENERATION.chosen_vectors().bit_width()}-bit vectors"
    if 'extern "C"' not in source:
        return "only calls of PyTorch's own kernels"
    can_vectorize = CODE_GENERATION.usable_vectors()
    return "scalar C++" if can_vectorize else "scalar C++, because Inductor cannot vectorize in this Python"


class GeneratedCode:
    def __init__(self) -> None:
        CODE_GENERATION.require()  # Within a compilation, the error would pass for Inductor's.
        self._names: set[str] = set()
        self._patches = contextlib.ExitStack()
        self._patches.enter_context(CODE_GENERATION.wrap("codegen", self._noting))

    def _noting(self, generate: Callable[[object], object], graph: object) -> object:
        result = generate(graph)
        parts = result if isinstance(result, tuple) else [result]
        self._names.add(_name_of("".join(str(getattr(part, "value", part)) for part in parts)))
        return result

    def take(self) -> set[str]:
        """What has been generated since the last call."""
        names, self._names = self._names, set()
        return names

    def stop(self) -> None:
        self._patches.close()
