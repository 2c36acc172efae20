"""A user's operators. Those that are written in Python are called here, for their proxies in the harness's dispatcher.

A call comes with its arguments' whole storages and their layouts. The answer has those storages as the call left
them, any new ones, and the layout of each argument and result. oracle/eager/proxy.cpp is the other side.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any, Callable, Mapping

import torch
from torch import Tensor

from .._observe.measure import dtype_name, element_bytes, whole_storage
from .._program.loading import names_in
from .._program.program import BadProgram, BadUsage, guarded
from .._to_case.case_text import CannotKeep, constant
from .._torch_internals import ALIASING_CHECKS, CORE, CUSTOM_OPERATORS
from .._triton import simulation
from .fx_pass import load_pass

LAYOUTS = (torch.strided,)
MEMORY_FORMATS = (torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d)


def _operator(name: str) -> Any:
    space, _, rest = name.partition("::")
    packet, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, space), packet), overload or "default")


def _name_of(op: Any) -> str:
    schema = getattr(op, "_opoverload", getattr(op, "default", op))._schema
    return str(schema.name + (f".{schema.overload_name}" if schema.overload_name else ""))


def _has_fake_kernel(name: str) -> bool:
    defined = CUSTOM_OPERATORS.defined.get(name) if CUSTOM_OPERATORS.is_present() else None
    if defined is not None:
        return defined._abstract_fn is not None
    return bool(CORE.has_kernel(name, "Meta"))


def _has_kernels(names: Mapping[str, Any]) -> bool:
    is_foundation = str(names.get("__name__")).partition(".")[0] in ("torch", "triton")
    return not is_foundation and any(type(value).__module__.startswith("triton.runtime") for value in names.values())


class Library:
    """A shared library, a Python file, a module's name, or a pass that defines operators as it is made."""

    def __init__(self, name: str) -> None:
        before = set(CORE.operator_names())
        modules_before = set(sys.modules)
        self._name = name
        self._names: dict[str, Any] = {}
        try:
            if ":" in os.path.basename(name):
                load_pass(name)
            elif name.lower().endswith(".py") or os.sep not in name:
                self._names = names_in(name)
            else:
                torch.ops.load_library(name)
        except BadProgram as error:
            raise BadUsage(f"cannot load the library: {error}") from None
        self._operators = sorted(set(CORE.operator_names()) - before)
        imported = [getattr(sys.modules[name], "__dict__", {}) for name in sys.modules.keys() - modules_before]
        self.uses_triton = any(map(_has_kernels, [self._names, *imported]))

    def description(self) -> dict[str, Any]:
        # Whatever else it imports may bring more of PyTorch's own along.
        ours = [name for name in self._operators if not is_pytorchs(name)]
        operators = [{"schema": str(_operator(name)._schema), "has_fake": _has_fake_kernel(name)} for name in ours]
        samples = guarded(self._name, lambda: [_sample(*sample) for sample in self._names.get("samples", list)()])
        return {"operators": operators, "samples": samples, "uses_triton": self.uses_triton}


def is_pytorchs(name: str) -> bool:
    spaces = (
        "aten",
        "prims",
        "inductor",
        "quantized_decomposed",
        "mkldnn",
        "onednn",
        "export",
        "higher_order",
        "debugprims",
        "rngprims",
    )
    return name.startswith(("_", "c10d")) or name.partition("::")[0] in spaces


def _sample(op: Any, args: tuple[Any, ...], keywords: dict[str, Any] | None = None) -> dict[str, Any]:
    name = op if isinstance(op, str) else _name_of(op)
    slots = [slot.name for slot in _operator(name)._schema.arguments]

    def described(value: Any) -> dict[str, Any]:
        tensors = value if isinstance(value, (list, tuple)) else [value]
        if tensors and all(isinstance(tensor, Tensor) for tensor in tensors):
            return {"tensors": [[dtype_name(t), list(t.shape), constant(t.flatten().tolist()).text] for t in tensors]}
        try:
            return {"constant": constant(value).text}
        except CannotKeep as error:
            raise TypeError(f"a sample of {name} has {error}") from None

    given = {**dict(zip(slots, args)), **(keywords or {})}
    return {"op": name, "arguments": [described(given[slot]) if slot in given else {} for slot in slots]}


class _Call:
    def __init__(self, request: Mapping[str, Any]) -> None:
        self.is_fake = request["is_fake"]
        self.storages = [self._storage(memory) for memory in request["storages"]]
        self.tensors = [self._tensor(layout) for layout in request["tensors"]]
        self.versions = [tensor._version for tensor in self.tensors]

    def _storage(self, memory: dict[str, Any]) -> torch.UntypedStorage:
        data = torch.zeros(memory["size"], dtype=torch.uint8)
        if memory["hex"]:
            data.copy_(torch.frombuffer(bytearray.fromhex(memory["hex"]), dtype=torch.uint8))
        return data.untyped_storage()

    def _tensor(self, layout: dict[str, Any]) -> Tensor:
        empty = torch.empty(0, dtype=getattr(torch, layout["dtype"]))
        return empty.set_(self.storages[layout["storage"]], layout["offset"], layout["sizes"], layout["strides"])

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        [(kind, content)] = value.items()
        readers: dict[str, Callable[[], object]] = {
            "tensor": lambda: self.tensors[content],
            "float": lambda: float(content),
            "complex": lambda: complex(*map(float, content)),
            "dtype": lambda: getattr(torch, content),
            "device": lambda: torch.device(content),
            "layout": lambda: LAYOUTS[content],
            "memory_format": lambda: MEMORY_FORMATS[content],
        }
        return readers[kind]()

    def encode(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.encode(item) for item in value]
        if isinstance(value, float):
            return {"float": repr(value)}
        if not isinstance(value, Tensor):
            return value if value is None or isinstance(value, (bool, str)) else int(value)
        if not any(value is tensor for tensor in self.tensors):
            self.tensors.append(value.resolve_conj().resolve_neg())
            return {"tensor": len(self.tensors) - 1}
        return {"tensor": next(place for place, tensor in enumerate(self.tensors) if tensor is value)}

    def outcome(self, results: list[Any]) -> dict[str, Any]:
        layouts = []
        for place, tensor in enumerate(self.tensors):
            known = [storage._cdata for storage in self.storages]
            if tensor.untyped_storage()._cdata not in known:
                known.append(tensor.untyped_storage()._cdata)
                self.storages.append(tensor.untyped_storage())
            layouts.append(
                {
                    "storage": known.index(tensor.untyped_storage()._cdata),
                    "dtype": dtype_name(tensor),
                    "sizes": [int(size) for size in tensor.shape],
                    "strides": [int(stride) for stride in tensor.stride()],
                    "offset": int(tensor.storage_offset()),
                    "bumps": tensor._version - self.versions[place] if place < len(self.versions) else 0,
                }
            )
        storages = [
            {"size": int(s.nbytes()), "hex": "" if self.is_fake else element_bytes(whole_storage(s, torch.uint8)).hex()}
            for s in self.storages
        ]
        return {"storages": storages, "tensors": layouts, "results": results}


def call_operator(request: Mapping[str, Any], checks_kernels: bool) -> dict[str, Any]:
    op = _operator(request["op"])
    call = _Call(request)
    with contextlib.ExitStack() as stack:
        # PyTorch would raise for an undeclared alias, which is for the sweep to find.
        for check in filter(ALIASING_CHECKS.find, ALIASING_CHECKS.paths):
            stack.enter_context(ALIASING_CHECKS.patch(check, lambda *_, **__: None))
        try:
            if call.is_fake:
                mode = CORE.FakeTensorMode()
                call.tensors = [mode.from_tensor(tensor) for tensor in call.tensors]
                stack.enter_context(mode)
            values = list(zip(op._schema.arguments, call.decode(request["arguments"])))
            keywords = {slot.name: value for slot, value in values if slot.kwarg_only}
            run = functools.partial(op, *(value for slot, value in values if not slot.kwarg_only), **keywords)
            returned = simulation.with_all_results_written(run) if checks_kernels and not call.is_fake else run()
            count = len(op._schema.returns)
            return call.outcome(call.encode([returned] if count == 1 else returned if count else []))
        except Exception as error:
            return {"raised": f"{type(error).__name__}: {error}", "kernel_fault": getattr(error, "kernel_fault", "")}
