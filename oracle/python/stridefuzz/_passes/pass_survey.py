"""Reads a pass without running it: its own code, and the operators, numbers and patterns that this names."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import os
from types import CodeType, FunctionType, ModuleType
from typing import Any, Iterator

import torch

from .._observe.places import TORCH
from .._program.loading import names_in
from .._torch_internals import CORE
from .builds import lines_of, with_nested
from .pass_forms import is_a

MOST_PARTS = 20_000
NAMESPACES = (ModuleType, CORE.OverloadPacket)


def _named_by(function: FunctionType) -> Iterator[object]:
    """Constants, and what each chain such as `torch.ops.aten.add.Tensor` stands for."""
    scope = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):
            scope[name] = cell.cell_contents
    for code in with_nested(function.__code__):
        yield from code.co_consts
        value: object = None
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, NAMESPACES):
                value = getattr(value, step.argval, None)
                continue
            yield value
            value = scope.get(step.argval) if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") else None


class Survey:
    def __init__(self, spec: str, instances: list[Any]) -> None:
        self.functions: list[CodeType] = []
        self.operators: list[Any] = []
        self.numbers: list[float] = []
        self.matchers: list[Any] = []  # Each PatternMatcherPass.
        self._home = os.path.abspath(names_in(spec.rpartition(":")[0])["__file__"])
        seen: dict[int, object] = {}
        pending: list[object] = list(instances)
        while pending and len(seen) < MOST_PARTS:
            part = pending.pop(0)
            if id(part) not in seen:
                seen[id(part)] = part
                pending += self._read(part)

    def _is_its_own(self, file: str) -> bool:
        return file == self._home or (
            not file.startswith(TORCH)
            and file.startswith(os.path.dirname(self._home) + os.sep)
            and "-packages" not in os.path.relpath(file, os.path.dirname(self._home))
        )

    def _read(self, part: Any) -> list[Any]:
        """Notes what it is, and returns what it holds."""
        if isinstance(part, (CORE.Overload, CORE.OverloadPacket)):
            self.operators.append(part)
        elif type(part) in (int, float):
            self.numbers.append(part)
        elif isinstance(part, dict):
            return [*part, *part.values()]
        elif isinstance(part, (list, tuple)):
            return list(part)
        elif isinstance(part, (set, frozenset)) or is_a(part, "OrderedSet"):
            return sorted(part, key=str)
        elif isinstance(part, functools.partial):
            return [part.func, part.args, part.keywords]
        elif inspect.ismethod(part):
            return [part.__func__, part.__self__]
        elif isinstance(part, FunctionType) and self._is_its_own(part.__code__.co_filename):
            self.functions += with_nested(part.__code__)
            return [*_named_by(part), part.__defaults__]
        elif isinstance(part, str) or inspect.isroutine(part):
            return self._read_name(part)
        elif is_a(part, "PatternMatcherPass"):
            self.matchers.append(part)
            entries = [entry for entries in part.patterns.values() for entry in entries]
            return [[getattr(entry, "handler", None), entry.extra_check] for entry in entries]
        elif not isinstance(part, (type, ModuleType)):
            return self._members_of(part)
        return []

    @staticmethod
    def _read_name(part: Any) -> list[Any]:
        """Before AOTAutograd an operator is `torch.relu`, `operator.add`, or the name of a method."""
        name = part if isinstance(part, str) else getattr(part, "__name__", "")
        is_pytorchs = isinstance(part, str) or str(part.__module__).startswith(("torch", "_operator"))
        is_an_operator = is_pytorchs and name.isidentifier() and not name.startswith("_") and name != "name"
        return [
            getattr(torch.ops.aten, name.replace("truediv", "div"), None) if is_an_operator else None,
            getattr(part, "__wrapped__", None),
        ]

    def _members_of(self, instance: object) -> list[Any]:
        members = [
            getattr(m, "__func__", m)
            for base in type(instance).__mro__
            for name, m in vars(base).items()
            if name not in ("__init__", "uuid")
        ]
        own = [m for m in members if isinstance(m, FunctionType) and self._is_its_own(m.__code__.co_filename)]
        if not own and not is_a(instance, "PassManager"):
            return []
        return [
            *own,
            *(member for member in members if isinstance(member, (tuple, dict, set))),
            getattr(instance, "__dict__", None),
        ]

    def lines(self) -> list[tuple[str, int]]:
        return [(code.co_filename, line) for code in self.functions for line in lines_of(code)]
