"""Lines and branches of PyTorch's compiler that run for the first time. It needs Python 3.12.

A gate watches some lines: those of a pass, or those that differ between two builds. Then only their files count, and a
watched line is reported for every case that reaches it.
"""

from __future__ import annotations

import collections
import os
import sys
import zlib
from types import CodeType
from typing import Any, Iterable

from .._observe.places import TORCH, file_name

COMPILER = ("_functorch", "_inductor", "_subclasses", "_dynamo/variables", "_decomp", "_prims", "_refs")
RARE = 0.25  # The share of cases that reach a line, below which it is worth steering to.


class Coverage:
    def __init__(self, enabled: bool) -> None:
        self._new: list[int] = []
        self._folders = tuple(TORCH + part for part in COMPILER)
        self._watched: dict[tuple[str, int], int] = {}
        self._hit: set[int] = set()
        self._hits: collections.Counter[int] = collections.Counter()
        self._cases = 0
        self._monitoring: Any = getattr(sys, "monitoring", None) if enabled else None
        if self._monitoring is None:
            return
        tool = self._monitoring.COVERAGE_ID
        events = self._monitoring.events
        self._monitoring.use_tool_id(tool, "stridefuzz")
        self._monitoring.register_callback(tool, events.PY_START, self._enter)
        self._monitoring.register_callback(tool, events.LINE, self._line)
        self._monitoring.register_callback(tool, events.BRANCH, self._note)
        self._monitoring.set_events(tool, events.PY_START)

    def watch(self, lines: Iterable[tuple[str, int]]) -> list[dict[str, object]]:
        """Returns each with the feedback that will say that it has run."""
        if self._monitoring is None:
            return []
        self._watched = {(file, line): zlib.crc32(f"{file_name(file)}:{line}".encode()) for file, line in sorted(lines)}
        self._folders = tuple({file for file, _ in self._watched}) or self._folders
        self._monitoring.restart_events()
        return [{"file": file_name(f), "line": line, "feedback": mark} for (f, line), mark in self._watched.items()]

    def _enter(self, code: CodeType, _: int) -> object:
        """Only the compiler's own code is instrumented: Dynamo reads the program's bytecode."""
        if code.co_filename.startswith(self._folders):
            events = self._monitoring.events
            self._monitoring.set_local_events(self._monitoring.COVERAGE_ID, code, events.LINE | events.BRANCH)
        return self._monitoring.DISABLE

    def _line(self, code: CodeType, line: int) -> object:
        if (mark := self._watched.get((code.co_filename, line))) is None:
            return self._note(code, line)
        self._hit.add(mark)
        return None

    def _note(self, code: CodeType, *place: int) -> object:
        self._new.append(zlib.crc32(f"{os.path.basename(code.co_filename)}{code.co_firstlineno}{place}".encode()))
        return self._monitoring.DISABLE

    def take_new(self) -> list[int]:
        new, self._new, self._hit = self._new + sorted(self._hit), [], set()
        return new

    def report(self, reached: list[int]) -> dict[str, object]:
        """On one case, from all that `take_new` has given for it."""
        marks = set(self._watched.values()).intersection(reached)
        self._cases += 1
        self._hits.update(marks)
        return {"coverage": reached, "is_rare": any(self._hits[mark] < RARE * self._cases for mark in marks)}
