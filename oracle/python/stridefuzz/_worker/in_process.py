"""The calling process as the worker: it observes both sides, and `stridefuzz judge` asks and judges."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import socket
import subprocess
import tempfile
import warnings
from typing import Any, Callable, Sequence
from unittest import mock

import torch

from .._command import NOT_WATCHED, find_stridefuzz
from .._compilers.compiler import Compiler
from .._observe.replicas import generators_kept, on_replicas
from .._observe.state_observer import roots_of
from .._program.program import BadProgram, BadUsage, Program, guarded
from .._program.state import State, tensors_of_packages
from . import sides


class GivenCalls(Program):
    def calls(self) -> list[Any]:
        """Their arguments exist already, so no device's generator is seeded for them."""
        return [call if isinstance(call, dict) else tuple(call) for call in guarded(self.file, self.names["calls"])]


class LiveFunction:
    def __init__(self, fn: Any, calls: Sequence[Any], settings: dict[str, object]) -> None:
        self._fn = fn._orig_mod if hasattr(fn, "_orig_mod") else getattr(fn, "_torchdynamo_orig_callable", fn)
        self._calls = calls
        self._settings = settings
        self._package_state = tensors_of_packages()  # Before a compiler has imported more.
        code = getattr(inspect.unwrap(getattr(self._fn, "forward", self._fn)), "__code__", None)
        self._file = code.co_filename if code is not None else "the function"

    def _program(self, fn: Any, calls: Sequence[Any], variation: str = "") -> Program:
        names = {"fn": fn, "calls": lambda: list(calls), **self._settings}
        exec(variation, names)
        program = GivenCalls(names, self._file, "cpu")
        program.package_state = self._package_state
        return program

    def apart(
        self, task: Callable[[Program], sides.Answer], variation: str = "", may_die: bool = False
    ) -> sides.Answer:
        given = self._program(self._fn, self._calls)
        state = State().add(root for call in self._calls for root in roots_of(given, call))
        with on_replicas(state, self._package_state) as replicas:
            calls = [
                {k: replicas.of(v) for k, v in c.items()} if isinstance(c, dict) else replicas.of(c)
                for c in self._calls
            ]
            try:
                return task(self._program(self._fn, calls, variation))
            except BadProgram as error:
                return {"bad_program": str(error)}


def ask_the_judge(flags: list[str], answer: Callable[[sides.Answer], sides.Answer]) -> list[dict[str, Any]]:
    """The verdict on the calls as they are, and then that on each variation."""
    with contextlib.ExitStack() as stack:
        ours, theirs = (stack.enter_context(end) for end in socket.socketpair())
        messages = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace"))
        process = stack.enter_context(
            subprocess.Popen([find_stridefuzz(), "judge", *flags], stdin=theirs.fileno(), stderr=messages)
        )
        theirs.close()
        stack.callback(ours.shutdown, socket.SHUT_RDWR)  # So that it ends, whatever happens here.
        for line in stack.enter_context(ours.makefile(encoding="utf-8")):
            request = json.loads(line)
            if request["do"] == "finish":
                return list(request["verdicts"])
            ours.sendall((json.dumps(answer(request), ensure_ascii=False) + "\n").encode(errors="replace"))
        status = process.wait()
        messages.seek(0)
        raise (ValueError if status == 2 else RuntimeError)(messages.read().strip())


def judge(
    fn: Callable[..., object],
    calls: Sequence[Any],
    settings: dict[str, object],
    backend: str | Callable[..., object],
    mode: str | None,
    options: list[str],
    flags: list[str],
) -> list[dict[str, Any]]:
    subject = LiveFunction(fn, calls, settings)
    name = backend if isinstance(backend, str) else "yours"
    worker = {"backend": name, "mode": mode or "", "options": options, "device": "cpu", "pass": ""}
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, {NOT_WATCHED: "1"}))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.enter_context(generators_kept())
        try:
            compiler = Compiler(
                {**worker, "compiled_autograd": False, "hunting": False}, None if name == backend else backend
            )
        except BadUsage as error:
            raise ValueError(str(error)) from None
        stack.callback(compiler.close)
        stack.callback(torch._dynamo.reset)
        return ask_the_judge(flags, lambda request: sides.answer(request, subject, compiler))
