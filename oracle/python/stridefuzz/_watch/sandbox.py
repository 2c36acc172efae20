"""Lets a part of the program run once more, with nothing left of that afterwards."""

from __future__ import annotations

import collections
import contextlib
import copy
import dis
import gc
import sys
import types
import warnings
from typing import Any, Callable, Iterator

import torch
from torch import Tensor

from .._observe.replicas import Contents, generators_kept
from .._program.state import PYTORCH, State, is_foundation_file, is_library_file
from .._torch_internals import DYNAMO, WATCHING

OUTSIDE = {"posix", "_io", "_socket", "_ssl", "_queue", "_sqlite3", "_posixsubprocess", "select", "mmap", "_signal"}
OUTSIDE_BY_NAME = {"print", "input", "sleep", "start_new_thread", "start_joinable_thread"}
ONLY_LOOKING = {"getpid", "getcwd", "fspath", "stat", "lstat", "cpu_count", "isatty", "fileno", "_path_normpath"}
# Parts of PyTorch that write files, talk to other ranks, or keep state of their own in C++.
OUTSIDE_IN_PYTORCH = ("serialization.py", "utils/tensorboard/", "utils/data/", "nn/parallel/", "distributed/fsdp/")
CALLS_OTHER_RANKS = ("all_", "reduce", "broadcast", "barrier", "send", "recv", "isend", "irecv", "gather", "scatter")
CONTAINERS = (dict, list, set, collections.deque, collections.OrderedDict, collections.defaultdict, collections.Counter)


class Unwatchable(BaseException):
    """What cannot be checked without changing the run. It is no Exception, so that the program does not take it."""


def refuse_unless_plain() -> None:
    """A mode would see our operators, and a transform or a capture would take them for the program's."""
    if WATCHING.has_transforms():
        raise Unwatchable("a call within a transform of torch.func")
    if WATCHING.dispatch_modes() or any(type(mode).__name__ != "DeviceContext" for mode in WATCHING.function_modes()):
        raise Unwatchable("a call under a TorchDispatchMode or a TorchFunctionMode")
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        raise Unwatchable("a call within the capture of a CUDA graph")


@contextlib.contextmanager
def unnoticed() -> Iterator[None]:
    """Around each check. `catch_warnings` would have Python forget which warnings it has shown already."""
    silence = ("ignore", None, Warning, None, 0)
    filters: Any = warnings.filters
    counters = copy.deepcopy(DYNAMO.counters)
    with contextlib.ExitStack() as stack:
        filters.insert(0, silence)
        stack.callback(lambda: silence in filters and filters.remove(silence))
        stack.callback(lambda: (DYNAMO.counters.clear(), DYNAMO.counters.update(counters)))
        stack.enter_context(generators_kept())
        stack.enter_context(WATCHING.without_compiled_autograd())
        if WATCHING.saved_tensor_hooks(True) is not None:  # As in a checkpoint, which counts what is saved.
            stack.enter_context(torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda tensor: tensor))
        yield


def _is_pytorchs_own_doing(frame: types.FrameType | None) -> bool:
    """Or an import's, which happens only once anyway."""
    is_decided = is_pytorchs = False
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith("<frozen importlib"):
            return True
        if not is_decided and (
            file.startswith(PYTORCH) or not (is_foundation_file(file) or file.startswith("<frozen"))
        ):
            is_decided, is_pytorchs = True, file.startswith(PYTORCH)
        frame = frame.f_back
    return is_pytorchs


class Sandbox(contextlib.ExitStack):
    """Stops Python code before it does anything outside the process, and on leaving undoes what it did inside.

    Whatever a function that runs can reach by name is noted when that function is first entered.
    """

    def __init__(self, known: State | None = None) -> None:
        """The caller puts `known` back itself."""
        super().__init__()
        self._known = dict(known.objects) if known else {}
        self._entered: set[types.CodeType] = set()
        self._refusal: Unwatchable | None = None

    def run(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        if sys.getprofile() is not None:
            raise Unwatchable("a call under a profiler")
        sys.setprofile(self._notice)
        try:
            return function(*args, **keywords)
        finally:
            sys.setprofile(None)
            if self._refusal is not None:
                raise self._refusal

    def _refuse(self, what: str) -> None:
        self._refusal = Unwatchable(what)
        raise self._refusal

    def _notice(self, frame: types.FrameType, event: str, callee: Any) -> None:
        if event == "call" and frame.f_code not in self._entered:
            self._entered.add(frame.f_code)
            self._enter(frame)
        elif event == "c_call":
            owner, name = callee.__self__, callee.__name__
            modules = (
                {owner.__name__} if isinstance(owner, types.ModuleType) else {k.__module__ for k in type(owner).__mro__}
            )
            is_outside = name in OUTSIDE_BY_NAME or (not OUTSIDE.isdisjoint(modules) and name not in ONLY_LOOKING)
            if is_outside and not _is_pytorchs_own_doing(frame):
                self._refuse(f"code that has effects outside the process, such as by {name}()")

    def _enter(self, frame: types.FrameType) -> None:
        code = frame.f_code
        file = code.co_filename
        if file.startswith(PYTORCH):
            talks = file.endswith("distributed_c10d.py") and code.co_name.startswith(CALLS_OTHER_RANKS)
            if talks or file[len(PYTORCH) :].startswith(OUTSIDE_IN_PYTORCH):
                self._refuse(f"code that calls {code.co_name} in torch/{file[len(PYTORCH) :]}")
        elif (
            not is_foundation_file(file)
            and not file.startswith(("<frozen", "<eval_with_key"))
            and code.co_name != "<module>"
        ):
            self._keep_what_it_can_change(frame)

    def _keep_what_it_can_change(self, frame: types.FrameType) -> None:
        code, names = frame.f_code, frame.f_globals
        stored = {(step.opname, step.argval) for step in dis.get_instructions(code) if step.opname.startswith("STORE_")}
        for name in (name for kind, name in stored if kind == "STORE_GLOBAL"):
            self.callback(*((names.__setitem__, name, names[name]) if name in names else (names.pop, name, None)))
        roots = [(name, names[name]) for name in code.co_names if name in names]
        roots += [(name, frame.f_locals[name]) for name in code.co_freevars if name in frame.f_locals]
        state = State()
        if is_library_file(code.co_filename):  # Following what these hold would lead through the whole package.
            state.objects = {id(value): (name, value) for name, value in roots if type(value) in CONTAINERS}
        else:
            state.objects = dict(self._known)
            state.add(roots)
        if any(("STORE_DEREF", name) in stored for name in code.co_freevars):
            closures = [one for one in gc.get_referrers(code) if isinstance(one, types.FunctionType)]
            state.objects.update({id(closure): (code.co_name, closure) for closure in closures})
        if state.iterators:
            self._refuse(f"code that can reach the iterator {next(iter(state.iterators))}")
        state.objects = {key: entry for key, entry in state.objects.items() if key not in self._known}
        self._known.update(state.objects)
        self.callback(Contents(state).install)
        for _, value in state.objects.values():
            if type(value) is Tensor and value.layout == torch.strided:
                self.callback(_put_back, value, value.detach().clone())


def _put_back(tensor: Tensor, content: Tensor) -> None:
    if tensor.shape == content.shape and not torch.equal(tensor, content):
        tensor.data.copy_(content)
