"""torch.compile, with the backend that the user named."""

from __future__ import annotations

import contextlib
import difflib
import gc
import importlib
import os
import runpy
import sys
from typing import Any, Callable, ContextManager

import torch

from . import warm_up
from .errors import describe, device_error
from .fx_pass import FxPass
from .observe import observe_call
from .program import Program
from .settings import GraphRuns, pin_settings


class BadBackend(Exception):
    pass


def _find_backend(spec: str) -> object:
    """A registered name, FILE.py:NAME or module:NAME."""
    source, _, name = spec.rpartition(":")
    if not source:
        try:
            torch._dynamo.backends.registry.lookup_backend(name)
        except Exception:
            nearest = difflib.get_close_matches(name, torch._dynamo.list_backends(exclude_tags=()), 1, 0)
            raise BadBackend(f"PyTorch has no backend '{name}'; the nearest is '{nearest[0]}'") from None
        return name
    return _load_function(source, name, "backend")


def _load_function(source: str, name: str, role: str) -> Callable[..., object]:
    try:
        if source.lower().endswith(".py"):
            sys.path.append(os.path.dirname(os.path.abspath(source)))
            names = runpy.run_path(os.path.abspath(source), run_name="stridefuzz_backend")
        else:
            names = vars(importlib.import_module(source))
    except (Exception, SystemExit) as error:
        raise BadBackend(f"cannot load the {role} from {source}: {type(error).__name__}: {error}") from None
    if not callable(names.get(name)):
        raise BadBackend(f"{source} defines no function '{name}'")
    function: Callable[..., object] = names[name]
    return function


def _take_shortcuts() -> None:
    """These save a third of the time and use private interfaces, so findings are confirmed without."""
    guards = sys.modules["torch._dynamo.guards"]
    if hasattr(guards, "profile_guard_manager"):
        vars(guards)["profile_guard_manager"] = lambda *_: 0.0  # It flushes the CPU's cache, to log a time.
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)  # Nearly all that a compilation allocates lives until its end.


class Trial:
    """One program's calls on the target, up to the first that raises."""

    def __init__(
        self,
        program: Program,
        eager: list[dict[str, Any]],
        compiled: Callable[..., object],
        around_backward: Callable[[], ContextManager[object]],
        graph_runs: GraphRuns,
    ) -> None:
        self.program = program
        self.eager = eager
        self.compiled = compiled
        self.around_backward = around_backward
        self.calls: list[dict[str, Any]] = []
        self.graph_runs = graph_runs
        self.breaks = 0

    def advance(self) -> None:
        """If a call is stopped from outside, the next `advance` makes it again, on fresh arguments."""
        counters = torch._dynamo.utils.counters
        counters.clear()
        pin_settings()
        try:
            for args, reference in list(zip(self.program.calls(), self.eager))[len(self.calls) :]:
                if "error" in reference or (self.calls and "error" in self.calls[-1]):
                    break
                self.calls.append(self._call(args, reference))
        finally:
            self.breaks += sum(counters["graph_break"].values())

    def _call(self, args: tuple[Any, ...], reference: dict[str, Any]) -> dict[str, Any]:
        runs_before = self.graph_runs.count
        call = self._observe(args, reference.get("roots", []))
        call["ran_compiled_code"] = self.graph_runs.count > runs_before
        if call.get("after_wrote") or call.get("after_freed"):
            roots = reference.get("undisturbed", reference).get("roots", [])
            alone = self._observe(self.program.calls()[len(self.calls)], roots, with_after=False)
            if "stopped" in alone:
                call.update(alone, after_wrote=False, after_freed=False)
        return call

    def _observe(self, args: tuple[Any, ...], roots: list[int], with_after: bool = True) -> dict[str, Any]:
        try:
            return observe_call(
                self.program,
                self.compiled,
                args,
                roots=roots,
                with_after=with_after,
                around_backward=self.around_backward,
            )
        except Exception as error:  # Eager's results could be read, so the target's are of another kind.
            return {"error": f"its results cannot be read: {describe(error)}"}


class Compiler:
    def __init__(self, options: dict[str, Any]) -> None:
        pin_settings()
        self.graph_runs = GraphRuns()
        self.backend = _find_backend(options["backend"])
        self.device = options["device"]
        self.compiled_autograd = options["compiled_autograd"]
        self._enable_compiled_autograd = self._find_compiled_autograd() if self.compiled_autograd else None
        try:
            probe = torch.ones(2, device=torch.device(options["device"]))
        except Exception as error:
            raise RuntimeError(f"PyTorch cannot use the device '{options['device']}': {error}") from None
        # A missing C++ compiler must not pass for a finding. A user's backend may fail as it likes.
        stock = self.backend if isinstance(self.backend, str) else "aot_eager"
        if stock not in warm_up.backends:
            torch.compile(lambda x: x + 1, backend=stock)(probe)
        self.fx_pass = None
        if options["pass"]:
            source, _, name = options["pass"].rpartition(":")
            self.fx_pass = FxPass(_load_function(source, name, "pass"))
            self.backend = self.fx_pass.in_backend(options["backend"])
        if options["hunting"]:
            _take_shortcuts()

    @staticmethod
    def _find_compiled_autograd() -> Any:
        try:
            module = importlib.import_module("torch._dynamo.compiled_autograd")
        except ImportError:
            raise BadBackend(f"PyTorch {torch.__version__} has no compiled autograd") from None
        return getattr(module, "_enable", None) or module.enable

    def _around_backward(self) -> ContextManager[object]:
        if self._enable_compiled_autograd is None:
            return contextlib.nullcontext()
        context: ContextManager[object] = self._enable_compiled_autograd(torch.compile(backend=self.backend))
        return context

    def begin(self, program: Program, eager: list[dict[str, Any]]) -> Trial:
        pin_settings()
        compiled = torch.compile(program.fn, backend=self.backend, dynamic=program.dynamic)
        return Trial(program, eager, compiled, self._around_backward, self.graph_runs)

    def run(self, program: Program, eager: list[dict[str, Any]], with_pass: bool = True) -> Trial:
        if self.fx_pass is not None:
            self.fx_pass.begin(with_pass)
        torch._dynamo.reset()
        trial = self.begin(program, eager)
        trial.advance()
        return trial

    def answer(self, trial: Trial) -> dict[str, object]:
        """What was observed, what was really compiled, and what the pass did to it."""
        return {
            "target": trial.calls,
            "breaks": trial.breaks,
            "device_error": device_error(self.device, trial.calls),
            "changed_graphs": self.fx_pass.changed_graphs if self.fx_pass else 0,
            "story": self.fx_pass.story if self.fx_pass else "",
        }

    @staticmethod
    def bisect(passes: Callable[[], bool]) -> str:
        """The part of Inductor that PyTorch's own bisector blames, or ''."""
        try:
            bisector = importlib.import_module("torch._inductor.compiler_bisector")
            result = bisector.CompilerBisector.do_bisect(passes)
        except Exception:
            return ""
        if result is None:
            return ""
        part = result.subsystem or ("" if result.backend == "inductor" else result.backend)
        detail = (result.debug_info or "").strip()
        return f"{part}: {detail}" if detail and detail != part else str(part)
