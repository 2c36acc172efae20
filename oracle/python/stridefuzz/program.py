"""A Python program: `fn`, `calls`, and perhaps `DYNAMIC` and `after`."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
import traceback
import types
from typing import Any, Callable

import torch


class BadProgram(Exception):
    pass


def leaves_of(value: object) -> list[Any]:
    """Looks inside tuples, lists and dicts."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [value]


def tensors_in(value: object) -> list[torch.Tensor]:
    return [leaf for leaf in leaves_of(value) if isinstance(leaf, torch.Tensor)]


def results_in(value: object) -> list[torch.Tensor]:
    """A number counts as a tensor of rank 0."""
    leaves = [leaf for leaf in leaves_of(value) if isinstance(leaf, (torch.Tensor, int, float))]
    return [leaf if isinstance(leaf, torch.Tensor) else torch.tensor(leaf) for leaf in leaves]


class Program:
    def __init__(self, source: str, file: str, device: str, name: str = "stridefuzz_program") -> None:
        self.file = file
        self.device = device
        module = types.ModuleType(name)
        module.__file__ = file
        sys.modules[module.__name__] = module
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        folder = os.path.dirname(os.path.abspath(file))
        if folder not in sys.path:
            sys.path.append(folder)
        self._guarded(lambda: exec(compile(source, file, "exec", dont_inherit=True), module.__dict__))

        for function in ("fn", "calls"):
            if not callable(getattr(module, function, None)):
                raise BadProgram(f"{file}: a Python program must define the function {function}")
        self.fn: Callable[..., object] = module.fn
        self.dynamic = bool(getattr(module, "DYNAMIC", False))
        self._calls = module.calls
        self._after = getattr(module, "after", None)

    def _guarded(self, step: Callable[[], Any]) -> Any:
        try:
            return step()
        except SyntaxError as error:
            place = ":".join(str(part) for part in (self.file, error.lineno, error.offset) if part is not None)
            raise BadProgram(f"{place}: {error.msg}") from None
        except (Exception, SystemExit) as error:
            raise BadProgram(f"{self.where(error)}: {type(error).__name__}: {error}") from None

    def where(self, error: BaseException) -> str:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self.file]
        return f"{self.file}:{lines[-1]}" if lines else self.file

    def calls(self) -> list[tuple[Any, ...]]:
        # Both sides must get the same numbers. Seeding devices that are not in use takes milliseconds.
        is_a_case_on_the_cpu = self.file.startswith("<") and self.device == "cpu"
        (torch.default_generator if is_a_case_on_the_cpu else torch).manual_seed(0)
        with contextlib.nullcontext() if self.device == "cpu" else torch.device(self.device):
            calls = self._guarded(self._calls)
        if not isinstance(calls, (list, tuple)) or not calls or not all(isinstance(c, (tuple, list)) for c in calls):
            raise BadProgram(f"{self.file}: calls() must return a list with a tuple of arguments for each call")
        return [tuple(call) for call in calls]

    @property
    def has_after(self) -> bool:
        return self._after is not None

    def after(self, args: tuple[Any, ...], returned: object) -> object:
        """A lone result is passed as a tuple of one, unless `after` takes it for the tensor itself."""
        assert self._after is not None
        if not isinstance(returned, torch.Tensor):
            return self._after(args, () if returned is None else returned)
        try:
            return self._after(args, (returned,))
        except (AttributeError, TypeError) as error:
            if "tuple" not in str(error):
                raise
            return self._after(args, returned)
