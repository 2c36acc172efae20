"""Hooks into Dynamo, and has each graph and each compiled function checked when it is due."""

from __future__ import annotations

import atexit
import contextlib
import functools
import inspect
import io
import os
import platform
import sys
import tempfile
import threading
import time
import traceback
from typing import Any, Callable, Iterator, Sequence

import torch
from torch.fx import GraphModule

from .._command import NOT_WATCHED
from .._diverge.backends import backend_behind, named
from .._diverge.diagnosis import Diagnosis, whole_graph
from .._diverge.graph_call import GraphCall
from .._observe.graph_copy import copy_of
from .._observe.state_observer import generators_digest
from .._program.state import PYTORCH, is_foundation_file
from .._torch_internals import DYNAMO, WATCHING
from .collectives import is_distributed_run, local_collectives
from .functions import FunctionCall, WatchedFunction
from .graphs import Failure, WatchedGraph
from .ledger import Ledger, Tally
from .sandbox import Unwatchable, refuse_unless_plain, unnoticed
from .seeds import save_seeds

MOST_DIAGNOSED = 8  # Each keeps a copy of its graph's inputs until the end.
MOST_WAITING = 256  # Calls whose gradients wait for the program's backward.
# In eager, these use torch.compile to find the tensors that their functions capture.
EAGERS_OWN = (f"{PYTORCH}_higher_order_ops", f"{PYTORCH}nn/attention")

_sessions: list[Session] = []  # The last one is watching.


class _Thread(threading.local):
    is_checking = False
    function: tuple[str, str] | None = None  # The name and the place of the one that has been called last.
    graphs = 0  # How many have run.
    roundings: list[float] | None = None  # While graphs are to run in eager, that of each.


_thread = _Thread()


def _place_of(code: Any) -> tuple[str, str]:
    """Its name and first line, or for code of PyTorch's, the program's line that has led there."""
    if code is not None and not is_foundation_file(code.co_filename):
        resumed, _, line = code.co_name.partition("torch_dynamo_resume_in_")[2].rpartition("_at_")
        return resumed or code.co_name, f"{code.co_filename}:{line or code.co_firstlineno}"
    frames = (frame for frame, _ in traceback.walk_stack(None) if not is_foundation_file(frame.f_code.co_filename))
    frame = next(frames, None)
    return getattr(code, "co_name", "forward"), f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


def _current() -> Session | None:
    return _sessions[-1] if _sessions and not _thread.is_checking and NOT_WATCHED not in os.environ else None


def _attempt(tally: Tally | None, step: Callable[[], Any]) -> Any:
    """Its result. Whatever goes wrong in it is counted, and gives None, so that the program goes on."""
    _thread.is_checking, tracing = True, WATCHING.set_eval_frame(None)
    try:
        refuse_unless_plain()
        with unnoticed():
            return step()
    except (Unwatchable, Exception) as error:
        said = str(error).partition("\n")[0][:200]
        if tally is not None:
            tally.omit(
                said if isinstance(error, Unwatchable) else f"a call whose check raises {type(error).__name__}: {said}"
            )
        return None
    finally:
        _thread.is_checking = False
        WATCHING.set_eval_frame(tracing)


class Session:
    def __init__(
        self,
        accepted: Sequence[str] = (),
        flags: Sequence[str] = (),
        folder: str = "",
        seeds: str = "",
        saves_graphs: bool = False,
    ) -> None:
        """`flags` are for `stridefuzz judge`. `folder` gets the ledger, and the graphs for another target."""
        self.ledger = Ledger(accepted, folder)
        self.seeds = seeds
        self.saves_graphs = saves_graphs
        self._flags = [*flags, *(f"--accept={name}" for name in accepted)]
        self._folder = folder
        self._pid = 0  # The process that has compiled something.
        self._waiting: list[tuple[WatchedGraph, Tally, GraphCall, Any]] = []
        self._failures: list[Failure] = []
        self._reports: list[tuple[Tally, dict[str, Any]]] = []  # That nobody has taken yet.
        self._unsaved: list[GraphModule] = []

    def install(self) -> contextlib.ExitStack:
        WATCHING.require()
        WATCHING.skip_code(_run_backward.__code__)
        with contextlib.ExitStack() as stack:
            if not _sessions:
                stack.enter_context(DYNAMO.wrap("call_user_compiler", _watching_graph))
                stack.enter_context(WATCHING.wrap("compile_function", _watching_function))
                backward = functools.partial(_run_backward, WATCHING.run_backward, WATCHING.set_eval_frame)
                stack.enter_context(WATCHING.patch("run_backward", backward))
            _sessions.append(self)
            stack.callback(_sessions.remove, self)
            return stack.pop_all()

    @contextlib.contextmanager
    def installed(self) -> Iterator[Session]:
        with self.install():
            yield self

    def tally_of(self, name: str, place: str, is_a_graph: bool) -> Tally:
        if self._pid != os.getpid():
            self._begin_in_this_process()
        return self.ledger.tally_of(name, place, is_a_graph)

    def _begin_in_this_process(self) -> None:
        if self._pid:  # It is a fork.
            self.ledger = Ledger(self.ledger.accepted, self._folder)
            self._waiting, self._failures, self._unsaved = [], [], []
        self._pid = os.getpid()
        release = f"PyTorch {torch.__version__} on Python {platform.python_version()}"
        self.ledger.about = {"python": sys.executable, "release": release, "rank": None}
        if self._folder:
            atexit.register(self.finish)
            if "multiprocessing.util" in sys.modules:  # Its forks end without atexit.
                sys.modules["multiprocessing.util"].Finalize(None, self.finish, exitpriority=100)

    def run_graph(self, graph: WatchedGraph, tally: Tally, args: tuple[Any, ...]) -> object:
        is_first = graph.is_new
        # Within a backward it is the second run of a checkpoint.
        if not graph.is_due(args) or WATCHING.graph_task() >= 0:
            return graph.compiled(*args)
        prepared = _attempt(tally, lambda: graph.prepare(args))
        returned = graph.compiled(*args)
        if prepared is not None:
            call, entry, states = prepared
            drawn = generators_digest()
            self._note(
                graph, tally, lambda: graph.check(tally, self._flags, call, states, (entry.outcome(returned), drawn))
            )
            if call.has_gradients and not graph.has_failed and len(self._waiting) < MOST_WAITING:
                self._waiting.append((graph, tally, call, states))
            if is_first and self.saves_graphs:
                _attempt(tally, lambda: self._save(call, tally))
        self._unsaved += [graph.reference] if is_first and self.seeds else []
        self.ledger.save()
        return returned

    def _note(self, graph: WatchedGraph, tally: Tally, check: Callable[[], Failure | None]) -> None:
        if is_distributed_run():
            self.ledger.about["rank"] = torch.distributed.get_rank()
        if failure := _attempt(tally, check):
            failure.record.update(test=os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0])
            failure.record.update(target=named(graph.backend).target, options=graph.backend.options)
            self._reports.append((tally, failure.record))
            self._failures += [failure] if len(self._failures) < MOST_DIAGNOSED else []

    def _save(self, call: GraphCall, tally: Tally) -> None:
        folder = tempfile.mkdtemp(dir=self._folder)
        with local_collectives(), open(os.path.join(folder, "graph.py"), "w", encoding="utf-8") as file:
            file.write(whole_graph(call, os.path.join(folder, "inputs.pt")))
        self.ledger.graphs.append({"file": file.name, "name": tally.name, "place": tally.place})

    def check_gradients(self) -> None:
        while self._waiting:
            graph, tally, call, states = self._waiting.pop(0)
            if not graph.has_failed:
                self._note(graph, tally, functools.partial(graph.check, tally, self._flags, call, states, None))
                self.ledger.save()

    def run_function(self, function: WatchedFunction, tally: Tally, args: Any, keywords: Any) -> object:
        if not function.is_due():
            return function.compiled(*args, **keywords)
        call = _attempt(tally, lambda: FunctionCall(function.function, args, keywords))
        graphs_before = _thread.graphs
        returned = function.compiled(*args, **keywords)
        if call is None:
            return returned

        def check() -> None:
            graphs = _thread.graphs - graphs_before
            difference = function.check(call, call.real_outcome(returned), _graphs_in_eager(), graphs)
            tally.checked += 1
            if difference is not None:
                record: dict[str, Any] = {
                    "kind": "values",
                    "check": "state",
                    "message": difference.message,
                    "divergence": None,
                }
                record.update(target="", options={}, test=os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0])
                tally.findings.append(record)
                self._reports.append((tally, record))

        _attempt(tally, check)
        self.ledger.save()
        return returned

    def finish(self) -> None:
        """All that compiles something new, and so has waited until the program cannot notice."""
        if self._pid != os.getpid():
            return
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            self.check_gradients()
            while self._failures:
                _attempt(None, functools.partial(self._diagnose, self._failures.pop(0)))
                self.ledger.save()
            while self._unsaved:
                _attempt(None, functools.partial(save_seeds, self._unsaved.pop(), self.seeds))
        self.ledger.save()

    def _diagnose(self, failure: Failure) -> None:
        with contextlib.ExitStack() as stack:
            stack.enter_context(local_collectives())
            stack.enter_context(WATCHING.configured(compile_threads=1))  # Its pools end with the process.
            folder = (
                tempfile.mkdtemp(dir=self._folder)
                if self._folder
                else stack.enter_context(tempfile.TemporaryDirectory())
            )
            diagnosis = Diagnosis(failure.call, failure.graph.backend, failure.kind, folder)
            failure.record["divergence"] = diagnosis.divergence(failure.graph.seconds_to_compile)

    def take_failures(self) -> str:
        """A report of what has differed since the last call, or ""."""
        self.finish()
        lines = []
        for tally, record in self._reports:
            lines += [f"torch.compile differs from eager in {tally.name} at {tally.place}:"]
            lines += [f"  {record['check']}: {record['message']}"]
            divergence = record["divergence"] or {"sentence": "", "script": "", "inputs": ""}
            lines += [f"  {divergence['sentence']}"] if divergence["sentence"] else []
            lines += (
                ["This shows it by itself:", divergence["script"]]
                if divergence["script"] and not divergence["inputs"]
                else []
            )
        self._reports = []
        return "\n".join(lines)


@contextlib.contextmanager
def _graphs_in_eager() -> Iterator[list[float]]:
    _thread.roundings = []
    try:
        yield _thread.roundings
    finally:
        _thread.roundings = None


def _watching_graph(call_backend: Callable[..., Any], output_graph: Any, module: GraphModule, *more: object) -> object:
    code = output_graph.root_tx.f_code
    session = _current()
    if session is None or output_graph.export or code.co_filename.startswith(EAGERS_OWN):
        return call_backend(output_graph, module, *more)
    reference, begun = copy_of(module), time.monotonic()
    compiled = call_backend(output_graph, module, *more)
    graph = WatchedGraph(reference, compiled, backend_behind(output_graph.compiler_fn), time.monotonic() - begun)
    name, place = (_thread.function if is_foundation_file(code.co_filename) else None) or _place_of(code)
    session.tally_of(name, place, True).compilations += 1

    def run(*args: object) -> object:
        if _thread.roundings is not None:
            _thread.roundings.append(graph.rounding)
            return graph.in_eager(args)
        session = _current()
        if session is None:
            return compiled(*args)
        _thread.graphs += 1
        tally = session.tally_of(name, place, True)
        tally.calls += 1
        return session.run_graph(graph, tally, args)

    return run


def _watching_function(compile_function: Callable[..., Any], context: Any, original: Any) -> object:
    """For a module, Dynamo comes here again with its `__call__`."""
    compiled = compile_function(context, original)
    is_compiling = type(context).__name__ == "OptimizeContext" and not getattr(context, "export", False)
    if not is_compiling or not inspect.isfunction(compiled) or compiled is original or _current() is None:
        return compiled
    function = WatchedFunction(original, compiled)
    code = getattr(getattr(function.function, "forward", function.function), "__code__", None)
    if code is not None and code.co_filename.startswith(EAGERS_OWN):
        return compiled
    name, place = _place_of(code)
    if code is None or is_foundation_file(code.co_filename):
        name = getattr(function.function, "__name__", type(function.function).__name__)
    set_eval_frame = WATCHING.set_eval_frame

    @functools.wraps(compiled)
    def watched(*args: object, **keywords: object) -> object:
        tracing = set_eval_frame(None)
        set_eval_frame(tracing)
        if tracing is not None:  # Dynamo would compile our own functions.
            return compiled(*args, **keywords)
        return _run_function(function, name, place, args, keywords)

    WATCHING.skip_code(watched.__code__)  # type: ignore[attr-defined]
    vars(watched).update(__wrapped__=vars(compiled)["__wrapped__"], _torchdynamo_wrapper_id=id(watched))
    return watched


def _run_function(function: WatchedFunction, name: str, place: str, args: Any, keywords: Any) -> object:
    session = _current()
    if session is None or torch.compiler.is_compiling() or WATCHING.graph_task() >= 0:
        return function.compiled(*args, **keywords)
    _thread.function = name, place
    tally = session.tally_of(name, place, False)
    tally.calls += 1
    return session.run_function(function, tally, args, keywords)


def _run_backward(run: Callable[..., Any], set_eval_frame: Any, *args: object, **keywords: object) -> object:
    returned = run(*args, **keywords)
    tracing = set_eval_frame(None)
    try:
        session = _current()
        if session is not None and WATCHING.graph_task() < 0:
            session.check_gradients()
    finally:
        set_eval_frame(tracing)
    return returned
