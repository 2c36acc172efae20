"""The run of a user's program that says how far to trust eager: it sees each ATen call.

It keeps shadows in float64, remembers which line wrote each storage, and writes down each call that may be
ill-defined as a case of one statement, for the oracle's own tests.
"""

from __future__ import annotations

import os
import sys
from typing import Any, ContextManager

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from .._observe.measure import dtype_name, element_bytes, is_readable, is_strided
from .._observe.observe import Leaves, Observation
from .._observe.state_observer import StateObserver, packed
from .._program.program import Program, leaves_of, tensors_in
from .._program.state import is_foundation_file, is_wrapper
from .._to_case.case_text import Block, CannotKeep, Text, constant, operator_name
from .._to_case.import_arguments import literal
from .distance import LAYOUT, error_of, excuses_of
from .reach import Reach
from .shadow import Shadows

OUR_PACKAGE = __name__.partition(".")[0] + "."
MOST_SUSPECTS = 500
INDEXED_WRITES = ("index_put", "_index_put_impl", "_unsafe_index_put", "index_copy", "scatter", "put")


def _users_line() -> str:
    frame: Any = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if frame.f_globals.get("__name__", "").startswith(OUR_PACKAGE):
            if frame.f_code.co_name in ("invoke", "observe"):
                break
        elif not is_foundation_file(file):
            return f"{os.path.basename(file)}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


def _storage_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _is_in_a_backward() -> bool:
    return bool(torch._C._current_graph_task_id() >= 0)


def _is_dense(tensor: Tensor) -> bool:
    return bool(tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True)).is_contiguous())


def _as_a_case(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """Only indices and masks keep their values."""
    call, fn = Block("x"), Block("v")
    made: list[Text] = []
    memories: dict[int, Text] = {}

    def spell(value: Any) -> Text:
        if isinstance(value, (list, tuple)):
            return Text.listed([spell(item) for item in value])
        if not isinstance(value, Tensor):
            return constant(value)
        if _storage_of(value) not in memories:
            length = value.untyped_storage().nbytes() // value.element_size()
            is_an_index = value.dtype in (torch.bool, torch.int32, torch.int64) and value is not args[0]
            memories[_storage_of(value)] = (
                literal(call, value.detach(), with_data=True)
                if is_an_index
                else call.one("tensor", value.dtype, [length])
            )
        layout = list(value.shape), list(value.stride()), value.storage_offset()
        made.append(call.one("as_strided", memories[_storage_of(value)], *layout))
        return Text.variable(f"a{len(made) - 1}")

    name = operator_name(func)
    fn.add(name, *map(spell, args), results=0, pure=False, **{key: spell(value) for key, value in kwargs.items()})
    parameters = ", ".join(f"a{place}" for place in range(len(made)))
    return "stridefuzz case 1\n" + fn.text(f"fn({parameters}):", []) + call.text("call:", made)


class Watch(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, noise: int) -> None:
        super().__init__()
        self.shadows = Shadows(noise)
        self.suspects: dict[str, str] = {}  # From a case to the line of its call.
        self.operators: set[str] = set()
        self.reach = Reach()
        self._lines: dict[int, tuple[Any, str]] = {}
        self._first_uses: dict[int, tuple[Any, str]] = {}  # Of the storages that no operator has made.

    def line_of(self, tensor: Tensor) -> str:
        return self._lines.get(_storage_of(tensor), (None, ""))[1]

    def cite(self, name: str, tensor: Tensor, as_written: bool = True) -> str:
        """The name, with the line that has last written the tensor, or else first used it."""
        if is_wrapper(tensor):
            return name
        if as_written and self.line_of(tensor):
            return f"{name}, written at {self.line_of(tensor)},"
        used = self._first_uses.get(_storage_of(tensor))
        return f"{name}, used at {used[1]}," if used else name

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(kind.__torch_dispatch__ is not Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented  # The subclass calls us again, on its inner tensors.
        kwargs = kwargs or {}
        given = {**dict(zip((slot.name for slot in func._schema.arguments), args)), **kwargs}
        slots = [slot for slot in func._schema.arguments if slot.alias_info is not None and slot.alias_info.is_write]
        written = [t for slot in slots for t in tensors_in(given.get(slot.name)) if is_strided(t)]
        read = [tensor for tensor in tensors_in([args, kwargs]) if is_strided(tensor)]
        line = _users_line()
        if line:
            self._note_call(func, args, kwargs, written, read, line)
            for tensor in (tensor for tensor in read if _storage_of(tensor) not in self._lines):
                self._first_uses.setdefault(_storage_of(tensor), (StorageWeakRef(tensor.untyped_storage()), line))
        returned = self.shadows.run(func, args, kwargs, written)

        old = {_storage_of(tensor) for tensor in read}
        made = [t for t in leaves_of(returned) if isinstance(t, Tensor) and is_strided(t) and _storage_of(t) not in old]
        for tensor in written + made:
            copied_from = self.line_of(read[0]) if read else ""
            self._lines[_storage_of(tensor)] = (StorageWeakRef(tensor.untyped_storage()), line or copied_from)
        name = func._schema.name.partition("::")[2]
        if name.startswith("as_strided") and name != "as_strided_" and line and not _is_in_a_backward():
            geometry = {key: given[key] for key in ("size", "stride", "storage_offset") if key in given}
            self.reach.note_view(args[0], args[0].as_strided(**geometry))
        self.reach.note_call(name, read, written + made, returned, _is_in_a_backward())
        return returned

    def _note_call(
        self, func: Any, args: Any, kwargs: Any, written: list[Tensor], read: list[Tensor], line: str
    ) -> None:
        name = operator_name(func).partition(".")[0]
        if _is_in_a_backward():  # Autograd's own formulas.
            return
        self.operators.add(name)
        names_addresses = name.startswith("as_strided") and name != "as_strided_"
        storages = [_storage_of(tensor) for tensor in read]
        may_overlap = any(storages.count(_storage_of(tensor)) > 1 or not _is_dense(tensor) for tensor in written)
        is_suspect = may_overlap or names_addresses or name.rstrip("_") in INDEXED_WRITES
        if is_suspect and "::" not in name and torch.Tag.inplace_view not in func.tags:
            try:
                if len(self.suspects) < MOST_SUSPECTS:
                    self.suspects.setdefault(_as_a_case(func, args, kwargs), line)
            except CannotKeep:
                return


class WatchingObserver(StateObserver):
    """In the place of a tensor's elements, it gives how far they lie from their shadows."""

    def __init__(self, program: Program, folder: str, noise: int) -> None:
        super().__init__(program, program.fn, self._distance)
        self.watch = Watch(noise)
        self._folder = folder
        self._first_steered_call: int | None = None  # In which rounding decides a size, or a branch in Python.

    def observe(self, number: int, *arguments: Any, **keywords: Any) -> Observation:
        observation = super().observe(number, *arguments, **keywords)
        if self.watch.shadows.has_decided and self._first_steered_call is None:
            self._first_steered_call = number
        return observation

    def running(self) -> ContextManager[object]:
        return self.watch

    def _distance(self, tensor: Tensor) -> dict[str, Any]:
        found: dict[str, Any] = {"dtype": dtype_name(tensor), "hex": ""}
        if tensor.numel() == 0 or tensor._is_zerotensor() or not is_readable(tensor):
            return found
        shadow = self.watch.shadows.of(tensor)
        real = tensor.detach().to(shadow.dtype)
        excuses = excuses_of(real, shadow)
        if self.watch.reach.of_a_layout.has_any(tensor):
            excuses = excuses.where(excuses != 0, LAYOUT)
        if excuses.any():
            found["excuses"] = packed(element_bytes(excuses.to(torch.uint8)), self._folder)
        if tensor.is_floating_point() or tensor.is_complex():
            found["error"] = error_of(real, shadow, tensor.dtype, self._folder)
            if not self.watch.reach.of_open_signs.has_any(tensor) and (real == 0).any():
                found["has_fixed_signs"] = True
        return found

    def read_gradients(self, leaves: Leaves) -> list[Any]:
        return super().read_gradients([(self.watch.cite(name, leaf, as_written=False), leaf) for name, leaf in leaves])

    def finish(self, places: list[Tensor | None], observation: Observation) -> None:
        observation["names"] = [self.watch.cite(name, tensor) for name, tensor in zip(self.names, places)]

    def report(self) -> dict[str, Any]:
        return {
            "suspects": list(self.watch.suspects.items()),
            "operators": sorted(self.watch.operators),
            "first_steered_call": self._first_steered_call,
            "number_error": self.watch.shadows.number_error,
        }
