"""A Python program: `fn`, `calls`, and perhaps `after` and settings. docs/programs.md has the convention."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
import os
import re
import sys
import traceback
import types
from typing import Any, Callable, ContextManager, Dict, Iterator, Tuple, Union

import torch

from .state import Holder

# In a dict, numbers are the places of positional arguments, and strings are keywords.
Arguments = Union[Tuple[Any, ...], Dict[Any, Any]]
GENERATED = "<generated>"  # The file of a program that a hunt has written.

_edits: list[Callable[[str], str]] = []


class BadProgram(Exception):
    pass


class BadUsage(Exception):
    """A flag names a backend, a pass or a setting that cannot be used."""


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


def split(args: Arguments) -> tuple[list[Any], dict[str, Any]]:
    if not isinstance(args, dict):
        return list(args), {}
    keywords = {key: value for key, value in args.items() if isinstance(key, str)}
    return [args[place] for place in sorted(args.keys() - keywords.keys())], keywords


def invoke(fn: Callable[..., object], args: Arguments) -> object:
    positional, keywords = split(args)
    return fn(*positional, **keywords)


def where(file: str, error: BaseException) -> str:
    """The file's last line on the way to the error. A compiler quotes the line that it was tracing."""
    lines = [str(line) for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
    lines += re.findall(rf'File "{re.escape(file)}", line (\d+)', str(error))
    return f"{file}:{lines[-1]}" if lines else file


def guarded(file: str, step: Callable[[], Any]) -> Any:
    try:
        return step()
    except SyntaxError as error:
        place = ":".join(str(part) for part in (error.filename or file, error.lineno, error.offset) if part is not None)
        raise BadProgram(f"{place}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        raise BadProgram(f"{where(file, error)}: {type(error).__name__}: {error}") from None


def is_a_case(file: str) -> bool:
    """Whether the harness has printed the program from a case."""
    return file.startswith("<") and file != GENERATED


def look_for_modules_beside(file: str) -> None:
    """And in the working folder. Both come last, so that a checkout's torch/ does not hide the installed one."""
    is_ours = file.startswith("<")  # Then it imports nothing of the user's.
    folders = [] if is_ours else [os.path.dirname(os.path.abspath(file)), os.getcwd()]
    sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]


@contextlib.contextmanager
def editing_sources(edit: Callable[[str], str]) -> Iterator[None]:
    """For the files that are loaded within it. An edit keeps the lines where they are."""
    _edits.append(edit)
    try:
        yield
    finally:
        _edits.pop()


def load_module(source: str, file: str, name: str) -> types.ModuleType:
    for edit in _edits:
        source = edit(source)
    module = types.ModuleType(name)
    module.__file__ = file
    sys.modules[module.__name__] = module
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    look_for_modules_beside(file)
    guarded(file, lambda: exec(compile(source, file, "exec", dont_inherit=True), module.__dict__))
    return module


def load(source: str, file: str, device: str, name: str = "stridefuzz_program") -> Program:
    with _on(device):
        return Program(vars(load_module(source, file, name)), file, device, source)


def _on(device: str) -> ContextManager[object]:
    context: ContextManager[object] = contextlib.nullcontext() if device == "cpu" else torch.device(device)
    return context


class Program:
    def __init__(self, names: dict[str, Any], file: str, device: str, source: str = "") -> None:
        for function in ("fn", "calls"):
            if not callable(names.get(function)):
                raise BadProgram(f"{file}: a Python program must define the function {function}")
        self.names = names
        self.source = source
        self.file = file
        self.device = device
        self.fn: Callable[..., object] = names["fn"]
        self.is_a_case = is_a_case(file)
        dynamic = names.get("DYNAMIC", False if self.is_a_case else None)
        self.dynamic = None if dynamic is None else bool(dynamic)
        self.fullgraph = bool(names.get("FULLGRAPH", False))
        self.context: Callable[[int], ContextManager[object]] = names.get("CALL_CONTEXT", contextlib.nullcontext)
        self.around_calls: Callable[[], ContextManager[object]] = contextlib.nullcontext
        self.warms_the_cache = bool(names.get("WARM_CACHE", False))
        self.spare_calls: int = names.get("SPARE_CALLS", 0) if self.is_a_case else 0
        self.caller: Callable[..., object] | None = names.get("CALLER")
        self._after = names.get("after")
        self.package_state: list[Holder] = []  # Whoever loads a user's program fills it in.

    def call(self, fn: Callable[..., object], args: Arguments) -> object:
        return invoke(fn if self.caller is None else functools.partial(self.caller, fn), args)

    def where(self, error: BaseException) -> str:
        return where(self.file, error)

    def calls(self) -> list[Arguments]:
        # Both sides must get the same numbers. Seeding devices that are not in use takes milliseconds.
        is_a_case_on_the_cpu = self.is_a_case and self.device == "cpu"
        (torch.default_generator if is_a_case_on_the_cpu else torch).manual_seed(0)
        with _on(self.device), self.around_calls():
            calls = guarded(self.file, self.names["calls"])
        is_a_list = isinstance(calls, (list, tuple)) and calls
        if not is_a_list or not all(isinstance(call, (tuple, list, dict)) for call in calls):
            raise BadProgram(f"{self.file}: calls() must return a list with a tuple of arguments for each call")
        return [call if isinstance(call, dict) else tuple(call) for call in calls]

    def named(self, args: Arguments) -> list[tuple[str, Any]]:
        """Each argument with the name of its parameter."""
        try:
            called = (
                getattr(self.fn, "forward", self.fn) if self.caller is None else functools.partial(self.caller, None)
            )
            parameters = list(inspect.signature(called).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        positional, keywords = split(args)
        names += [f"args[{place}]" for place in range(len(names), len(positional))]
        return [*zip(names, positional), *keywords.items()]

    @property
    def has_after(self) -> bool:
        return self._after is not None

    def after(self, args: Arguments, returned: object) -> object:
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
