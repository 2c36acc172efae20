"""Builds many of Inductor's C++ kernels in one call of the compiler, most of whose time goes into headers."""

from __future__ import annotations

import contextlib
import ctypes
import re
from typing import Any, Callable, ContextManager, Sequence

from .._torch_internals import KERNEL_BATCHES

ENTRY = re.compile(r'extern "C"\s+void\s+kernel\(')
BLAMED = re.compile(r"(?m)^kernel_(\d+):\d+:\d+: (?!warning)")  # In what the C++ compiler prints.
INCLUDES = re.compile(r"\s*(#include [^\n]*\s*)*")


class NotBuilt(BaseException):
    """Stops a call at a kernel that waits to be built. It is no Exception, so that nothing on the way takes it."""


class Kernel:
    def __init__(self, types: Sequence[str], source: str) -> None:
        self.types = types
        self.source = source
        self.entry: Callable[[int, int], None] | None = None
        self.number = 0
        self.is_broken = False

    def __call__(self, *arguments: Any) -> None:
        if self.entry is None:
            raise NotBuilt
        words = [value.data_ptr() if kind.endswith("*") else value for kind, value in zip(self.types, arguments)]
        packed = (ctypes.c_int64 * len(words))(*words)
        self.entry(self.number, ctypes.addressof(packed))


def _joined(kernels: list[Kernel]) -> str:
    """One source whose only entry takes the number of a kernel, and the address of its arguments."""
    parts = []
    cases = []
    for kernel in kernels:
        name = f"kernel_{kernel.number}"
        parts.append(f'#line 1 "{name}"')
        parts.append(ENTRY.sub(f"static __attribute__((noinline)) void {name}(", kernel.source))
        arguments = ", ".join(f"({kind})words[{place}]" for place, kind in enumerate(kernel.types))
        cases.append(f"case {kernel.number}: return {name}({arguments});")
    return "\n".join(
        [
            *parts,
            '#line 1 "entry"',
            'extern "C" void kernel(int64_t number, int64_t address) {',
            "const int64_t* words = (const int64_t*)address;",
            "switch (number) {",
            *cases,
            "}}",
        ]
    )


class KernelBatch:
    """Where the interface is missing or a kernel is unusual, Inductor builds as ever."""

    def __init__(self) -> None:
        self._load: Any = KERNEL_BATCHES.load if KERNEL_BATCHES.is_present() else None
        # By the vector width, which decides the compiler's flags, and then by the source.
        self._kernels: dict[int | None, dict[str, Kernel]] = {}

    def _defer(self, types: Sequence[str], source: str, *more: object, **options: object) -> Any:
        is_plain = all(kind.endswith("*") or kind.split()[-1] in ("int64_t", "long") for kind in types)
        includes = INCLUDES.match(source)
        if more or options or not is_plain or includes is None or not ENTRY.match(source, includes.end()):
            return self._load(types, source, *more, **options)
        return self._kernels.setdefault(KERNEL_BATCHES.vector_width, {}).setdefault(source, Kernel(types, source))

    def deferring(self) -> ContextManager[object]:
        return contextlib.nullcontext() if self._load is None else KERNEL_BATCHES.patch("load", self._defer)

    def build(self) -> bool:
        """False if nothing compiles. Why a kernel does not is for Inductor to say, of the program that has it."""
        have_built = [self._build(width, list(kernels.values())) for width, kernels in self._kernels.items()]
        return any(have_built)

    def _build(self, width: int | None, kernels: list[Kernel]) -> bool:
        waiting = [kernel for kernel in kernels if kernel.entry is None and not kernel.is_broken]
        if not waiting:
            return False
        for number, kernel in enumerate(waiting):
            kernel.number = number
        try:
            with KERNEL_BATCHES.configured({"cpp.simdlen": width}):
                entry = self._load(["int64_t", "int64_t"], _joined(waiting))
        except Exception as error:
            blamed = {int(number) for number in BLAMED.findall(str(error))}
            for kernel in waiting:
                kernel.is_broken = kernel.number in blamed or not blamed
            return self._build(width, waiting)
        for kernel in waiting:
            kernel.entry = entry
        return True
