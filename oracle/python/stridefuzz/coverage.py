"""Lines and branches of PyTorch's compiler, or of a pass, that run for the first time. It needs Python 3.12."""

from __future__ import annotations

import os
import sys
import zlib
from types import CodeType
from typing import Any

import torch

COMPILER = ("_functorch", "_inductor", "_subclasses", "_dynamo/variables", "_decomp", "_prims", "_refs")


class Coverage:
    def __init__(self, enabled: bool, pass_file: str) -> None:
        self._new: list[int] = []
        self._root = os.path.dirname(torch.__file__) + os.sep
        self._folders = (os.path.abspath(pass_file),) if pass_file else tuple(self._root + part for part in COMPILER)
        self._monitoring: Any = getattr(sys, "monitoring", None)
        if not enabled or self._monitoring is None:
            return
        tool = self._monitoring.COVERAGE_ID
        events = self._monitoring.events
        self._monitoring.use_tool_id(tool, "stridefuzz")
        self._monitoring.register_callback(tool, events.PY_START, self._enter)
        self._monitoring.register_callback(tool, events.LINE, self._note)
        self._monitoring.register_callback(tool, events.BRANCH, self._note)
        self._monitoring.set_events(tool, events.PY_START)

    def _enter(self, code: CodeType, _: int) -> object:
        """Only the compiler's own code is instrumented: Dynamo reads the program's bytecode."""
        if code.co_filename.startswith(self._folders):
            events = self._monitoring.events
            self._monitoring.set_local_events(self._monitoring.COVERAGE_ID, code, events.LINE | events.BRANCH)
        return self._monitoring.DISABLE

    def _note(self, code: CodeType, *place: int) -> object:
        self._new.append(zlib.crc32(f"{os.path.basename(code.co_filename)}{code.co_firstlineno}{place}".encode()))
        return self._monitoring.DISABLE

    def take_new(self) -> list[int]:
        new, self._new = self._new, []
        return new
