"""Gives each side of a program in a file its own fresh load.

The worker imports what the file begins by importing, which is most of the time that a model takes to load. Each side
then runs the file in a forked child. Where a fork is unsafe, as on a GPU, the worker runs it again itself.
So it does with a hunt's own programs that leave nothing behind.
"""

from __future__ import annotations

import ast
import contextlib
import gc
import itertools
import json
import os
import re
import signal
import sys
import traceback
from typing import Any, Callable, Dict

import torch
from torch.overrides import TorchFunctionMode

from .._observe.errors import describe
from .._observe.state_observer import seed_all
from .._program.graphs import as_program
from .._program.program import GENERATED, BadProgram, Program, load, look_for_modules_beside
from .._program.state import bookmark_modules, tensors_of_packages

Answer = Dict[str, Any]

# A process group outlives its program, and so may a mode that Dynamo has entered.
LEAVES_STATE = re.compile(r"torch\.distributed|inference_mode|autocast")
RUNS_OF_ONE_CHECK = 10

_numbers = itertools.count()


class ZeroedMemory(TorchFunctionMode):  # type: ignore[misc]
    """State from `torch.empty` must start out the same on each side."""

    def __torch_function__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        makes_memory = getattr(func, "__name__", "") in ("empty", "empty_like", "empty_strided", "new_empty")
        if makes_memory and type(result) is torch.Tensor and result.layout == torch.strided and not result.is_meta:
            result.untyped_storage().fill_(0)
        return result


def can_fork() -> bool:
    """A child would inherit other threads dead, and CUDA broken."""
    return len(os.listdir("/proc/self/task")) == 1 and not torch.cuda.is_initialized()


def prepare_to_fork() -> None:
    bookmark_modules()
    gc.freeze()  # A collection in the child would copy every page.


def _import_ahead(source: str, file: str) -> None:
    """What goes wrong here goes wrong again in the load, which says so."""
    look_for_modules_beside(file)
    with contextlib.suppress(Exception, SystemExit):
        tree = ast.parse(source)
        statements = tree.body[1:] if ast.get_docstring(tree) is not None else tree.body
        tree.body = list(itertools.takewhile(lambda node: isinstance(node, (ast.Import, ast.ImportFrom)), statements))
        exec(compile(tree, file, "exec"), {})


def _forget_modules_beside(file: str, known: set[str]) -> None:
    folder = os.path.dirname(os.path.abspath(file)) + os.sep
    for name in set(sys.modules) - known:
        found = vars(sys.modules[name]).get("__file__") or ""
        if name == "stridefuzz_program" or (found.startswith(folder) and "-packages" not in found):
            del sys.modules[name]
    gc.collect()  # Which ends the registrations of its operators.


def _use_the_users_threads() -> None:
    """Inductor generates other code for one thread than for several."""
    chosen = os.environ["STRIDEFUZZ_THREADS"]
    torch.set_num_threads(int(chosen) if chosen.isdigit() else len(os.sched_getaffinity(0)))


def _die_as(status: int) -> None:
    if os.WIFSIGNALED(status):
        with contextlib.suppress(OSError):
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def _in_a_child(task: Callable[[], Answer]) -> tuple[Answer | None, int]:
    """Its answer, if it lived to give one, and its status."""
    ours, theirs = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            _use_the_users_threads()
            with os.fdopen(theirs, "w", encoding="utf-8") as pipe:
                print(json.dumps(task()), file=pipe)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(theirs)
    with os.fdopen(ours, encoding="utf-8") as pipe:
        line = pipe.readline()
    return json.loads(line) if line.endswith("\n") else None, os.waitpid(child, 0)[1]


class ProgramFile:
    def __init__(self, source: str, file: str, device: str) -> None:
        self.source = as_program(source)
        self.file = file
        self.device = device

    def apart(self, task: Callable[[Program], Answer], variation: str = "", may_die: bool = False) -> Answer:
        """If the task kills its process, the worker dies in the same way, unless `may_die` makes that no answer."""

        def answer(name: str = "stridefuzz_program") -> Answer:
            try:
                seed_all(0)
                with ZeroedMemory():
                    program = load(self.source + variation, self.file, self.device, name)
                program.around_calls = ZeroedMemory
                program.package_state = [] if self.file == GENERATED else tensors_of_packages()
                return task(program)
            except BadProgram as error:
                return {"bad_program": str(error)}
            except Exception as error:
                return {"internal_error": describe(error, is_ours=True)}

        if self.file == GENERATED and not LEAVES_STATE.search(self.source):
            number = next(_numbers)
            name = f"stridefuzz_program{number}"  # Dynamo remembers the module that a name has once had.
            reply = answer(name)
            sys.modules.pop(name, None)
            if "internal_error" in reply and number > RUNS_OF_ONE_CHECK:
                os.abort()  # An earlier program may have damaged the process, and that must not end a hunt.
            return reply
        known = set(sys.modules)
        seed_all(0)
        with ZeroedMemory():
            _import_ahead(self.source, self.file)
        if self.device != "cpu" or not can_fork():
            _forget_modules_beside(self.file, known)
            try:
                return {**answer(), "is_spent": True}
            finally:
                _forget_modules_beside(self.file, known)
        prepare_to_fork()
        found, status = _in_a_child(answer)
        if found is None and not may_die:
            _die_as(status)
        return found or {}
