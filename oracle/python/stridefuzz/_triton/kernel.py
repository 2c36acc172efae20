"""What stands in for `triton.compile` and for Triton's driver."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
from typing import Any, Callable, Iterator
from unittest import mock

import numpy as np
import torch
import triton
import triton.compiler
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget

from .._torch_internals import SIMULATED_GPU, TRITON_WRITES
from .elements import Array, cast
from .executor import Program
from .faults import MISALIGNED, UNINFERRED, KernelError, KernelFault, Unsupported
from .memory import Memory
from .sanitizer import Launch
from .ttir import VALUE, Operation, types_in

TARGET = GPUTarget("cuda", 90, 32)
MOST_BLOCKS_IN_Y_OR_Z = 65535


def _ir_of(source: Any, options: dict[str, Any]) -> str:
    backend = triton.compiler.make_backend(TARGET)
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    parsed = backend.parse_options(options)
    module = source.make_ir(
        TARGET, parsed, backend.get_codegen_implementation(parsed), backend.get_module_map(), context
    )
    module.context = context
    stages: dict[str, Any] = {}
    # For sm_80, the passes turn tensor descriptors into plain pointers.
    backend.add_stages(stages, backend.parse_options({**options, "arch": "sm80"}), source.language)
    return str(stages["ttir"](module, {}).str())


def _leaves(name: str, kind: Any, value: Any) -> list[tuple[str, Any]]:
    """The arguments that the IR has for one of the kernel's."""
    if isinstance(kind, tuple):
        return [leaf for pair in zip(kind, value) for leaf in _leaves(name, *pair)]
    if kind.startswith("tensordesc"):
        raise Unsupported("the simulated GPU lacks tensor descriptors that are made on the host")
    return [] if kind == "constexpr" else [(name, value)]


class Kernel:
    """It has what Triton and Inductor ask of a compiled kernel."""

    launch_enter_hook = launch_exit_hook = function = packed_metadata = n_regs = None
    shared = n_spills = 0

    def __init__(self, source: Any, options: dict[str, Any] | None = None, **_: object) -> None:
        text = _ir_of(source, dict(options or {}))
        self.src, self.name, self.hash, self.asm = source, source.name, source.hash(), {"ttir": text}
        self.metadata = triton.compiler.make_backend(TARGET).parse_options(dict(options or {}))
        self.num_warps = self.metadata.num_warps
        self.program = Program(text)
        self.memory = Memory()  # Of the latest launch.
        self.is_inductors = False
        self.may_read_unwritten = False
        self._inferred_writes: set[str] | None = None
        declared = VALUE.split(self.program.module.entry.text.rpartition(")")[0])[1:]
        self._parameters = [
            (types_in(one)[0].element, int([*re.findall(r"divisibility = (\d+)", one), 1][0])) for one in declared
        ]

    def _init_handles(self) -> None:
        pass

    def launch_metadata(self, *_: object) -> None:
        pass

    def __getitem__(self, grid: tuple[int, int, int]) -> Callable[..., None]:
        return lambda *arguments, **_: self.launch(grid, arguments)

    def run(self, x: int, y: int, z: int, *rest: Any) -> None:
        """A stream, a function, two kinds of metadata and two hooks come before the arguments."""
        self.launch((int(x), int(y), int(z)), rest[6:])

    def launch(self, grid: tuple[int, int, int], arguments: tuple[Any, ...]) -> None:
        self.memory = Memory()
        named = dict(zip(self.src.signature, arguments))
        try:
            if max(grid[1:]) > MOST_BLOCKS_IN_Y_OR_Z:
                raise KernelError(f"the grid {grid} is too large for CUDA")
            with np.errstate(all="ignore"), SIMULATED_GPU.without_dispatch(), SIMULATED_GPU.without_functions():
                launch = Launch(self.program, self.memory, grid, list(self._values_of(named)), self._place_of)
                launch.run(self.may_read_unwritten)
                if not self.is_inductors:
                    self._check_inferred_writes(named)
        except KernelError as error:
            error.facts.append(f"in the kernel {self.name}")
            error.source = self.src.fn.src
            raise

    def _values_of(self, named: dict[str, Any]) -> Iterator[Array]:
        leaves = [leaf for name, kind in self.src.signature.items() for leaf in _leaves(name, kind, named[name])]
        for (name, value), (element, divisor) in zip(leaves, self._parameters):
            if element == "ptr":
                value = 0 if value is None or not value.data_ptr() else self.memory.pointer_to(value, name)
            elif isinstance(value, torch.Tensor):
                value = value.item()
            if divisor > 1 and value % divisor:
                raise KernelFault(MISALIGNED, f"{name} is no multiple of {divisor}, and was compiled as one")
            yield cast(np.array([value]), element)

    def _place_of(self, operation: Operation) -> str:
        file, line = self.program.module.line_of(operation)
        code = linecache.getline(file, line).strip()[:100]
        if self.is_inductors:  # Its file is a temporary one, and the error has the kernel's text.
            lines = [text.strip()[:100] for text in self.src.fn.src.splitlines()]
            return f"line {lines.index(code) + 1} `{code}`" if code in lines else f"`{code}`"
        return f"{os.path.basename(file)}:{line} `{code}`"

    def _check_inferred_writes(self, named: dict[str, Any]) -> None:
        """torch.compile drops a write that its own analysis of the kernel has missed."""
        if self._inferred_writes is None:
            self._inferred_writes = _inferred_writes(self.src.fn, named)
        inferred = {named[name].untyped_storage().data_ptr() for name in self._inferred_writes}
        for storage in self.memory.storages:
            given = named[storage.name]
            if storage.is_written and torch.is_tensor(given) and given.untyped_storage().data_ptr() not in inferred:
                raise KernelFault(UNINFERRED, f"it writes {storage.name}, which torch.compile takes to be only read")


def _inferred_writes(kernel: Any, named: dict[str, Any]) -> set[str]:
    tensors = {name for name, value in named.items() if torch.is_tensor(value)}
    if not TRITON_WRITES.is_present():
        return tensors
    found = TRITON_WRITES.infer(kernel, named, {})
    return tensors & set(found if isinstance(found, list) else (write.name for write in found.read_writes.writes))


class Driver:
    def get_current_target(self) -> object:
        return TARGET

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _: int = 0) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")

    def get_benchmarker(self) -> Callable[..., list[float]]:
        """`triton.autotune` thus runs each of its configurations once, and keeps the first."""

        def benchmark(launch: Callable[[], object], **_: object) -> list[float]:
            launch()
            return [1.0] * 3

        return benchmark


@contextlib.contextmanager
def simulated_launches() -> Iterator[None]:
    """Triton's kernels take tensors on the CPU."""
    with contextlib.ExitStack() as stack:
        for owner in (triton, triton.compiler):
            stack.enter_context(mock.patch.object(owner, "compile", Kernel))
        stack.enter_context(mock.patch.object(triton.runtime.driver, "_active", Driver()))
        yield
