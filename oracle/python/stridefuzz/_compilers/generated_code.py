"""Says what code Inductor really generates, since it falls back on scalar C++ without a word."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import sys
import tempfile
from typing import Any, Callable
from unittest import mock

import torch

from .._torch_internals import CODE_GENERATION, PADDING


def probe_vector_instructions() -> None:
    """Inductor's cache has the library that it probes with, and that it has loaded, for any Python of this release.

    Another's library may not load here, so each installation builds its own, and each run loads it anew.
    """
    is_file = os.path.isfile
    installation = hashlib.sha256(os.fsencode(sys.prefix + torch.__file__)).hexdigest()[:16]
    cache = os.environ.get("TORCHINDUCTOR_CACHE_DIR") or f"{tempfile.gettempdir()}/torchinductor_{os.getuid()}"
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch("os.path.isfile", lambda f: not str(f).endswith(".load_ok") and is_file(f)))
        stack.enter_context(mock.patch.dict(os.environ, PYTHONSAFEPATH="1"))  # The probe is a `python -c`.
        stack.enter_context(mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=f"{cache}/probe-{installation}"))
        CODE_GENERATION.usable_vectors()


# What shows each kind in the wrapper's text.
KINDS_OF_TRITON_KERNEL = {
    "pointwise": r"heuristics\.pointwise\(",
    "persistent reduction": r"heuristics\.persistent_reduction\(",
    "looped reduction": r"heuristics\.reduction\(",
    "cooperative reduction": r"heuristics\.cooperative_reduction\(",
    "mix-order reduction": r"MixOrderReductionGrid",
    "scan": r"tl\.associative_scan\(",
    "split scan": r"heuristics\.split_scan\(",
    "sort": r"sort_with_index\(",
    "atomic": r"tl\.atomic_",
    "foreach": r"heuristics\.foreach\(",
    "combo": r"heuristics\.(?!foreach)\w+\(\n(.*\n){1,6}.*ComboKernelGrid",
    "user's": r"heuristics\.user_autotune\(",
}
TRITON = "Triton kernels: "


def _kinds_of_triton_kernel(source: str, graph: Any) -> list[str]:
    kinds = [kind for kind, sign in KINDS_OF_TRITON_KERNEL.items() if re.search(sign, source)]
    is_split = any(getattr(buffer, "_split_size", None) for buffer in graph.buffers)
    return kinds + ["split reduction"] * is_split


def _name_of(source: str) -> str:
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
        self._paddings = self._count_paddings()
        self._patches = contextlib.ExitStack()
        self._patches.enter_context(CODE_GENERATION.wrap("codegen", self._noting))

    @staticmethod
    def _count_paddings() -> int:
        return int(PADDING.count) if PADDING.is_present() else 0

    def _noting(self, generate: Callable[[object], object], graph: object) -> object:
        result = generate(graph)
        parts = result if isinstance(result, tuple) else [result]
        source = "".join(str(getattr(part, "value", part)) for part in parts)
        if "@triton.jit" in source:
            is_padded = self._paddings != self._count_paddings()
            self._names |= {TRITON + kind for kind in _kinds_of_triton_kernel(source, graph) + ["padded"] * is_padded}
        else:
            self._names.add(_name_of(source))
        self._paddings = self._count_paddings()
        return result

    def take(self) -> set[str]:
        """What has been generated since the last call."""
        names, self._names = self._names, set()
        return names

    def stop(self) -> None:
        self._patches.close()
