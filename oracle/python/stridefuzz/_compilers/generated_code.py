"""Says what code Inductor really generates, since it falls back on scalar C++ without a word."""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import Any
from unittest import mock


def _vector_module() -> Any:
    with contextlib.suppress(ImportError):
        return importlib.import_module("torch._inductor.cpu_vec_isa")
    return importlib.import_module("torch._inductor.codecache")  # Before PyTorch 2.5.


def probe_vector_instructions() -> None:
    """Inductor remembers in TMPDIR that a probe has passed, and would believe that of another Python too."""
    is_file = os.path.isfile
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch("os.path.isfile", lambda f: not str(f).endswith(".load_ok") and is_file(f)))
        stack.enter_context(mock.patch.dict(os.environ, PYTHONSAFEPATH="1"))  # The probe is a `python -c`.
        _vector_module().valid_vec_isa_list()


def _name_of(source: str) -> str:
    if "@triton.jit" in source:
        return "Triton kernels"
    if "at::vec::" in source:
        return f"C++ with {_vector_module().pick_vec_isa().bit_width()}-bit vectors"
    if 'extern "C"' not in source:
        return "only calls of PyTorch's own kernels"
    can_vectorize = _vector_module().valid_vec_isa_list()
    return "scalar C++" if can_vectorize else "scalar C++, because Inductor cannot vectorize in this Python"


class GeneratedCode:
    def __init__(self) -> None:
        self._names: set[str] = set()
        lowering = importlib.import_module("torch._inductor.graph").GraphLowering
        generate = lowering.codegen

        def codegen(graph: object) -> object:
            result = generate(graph)
            parts = result if isinstance(result, tuple) else [result]
            self._names.add(_name_of("".join(str(getattr(part, "value", part)) for part in parts)))
            return result

        self._patch = mock.patch.object(lowering, "codegen", codegen)
        self._patch.start()

    def take(self) -> set[str]:
        """What has been generated since the last call."""
        names, self._names = self._names, set()
        return names

    def stop(self) -> None:
        self._patch.stop()
