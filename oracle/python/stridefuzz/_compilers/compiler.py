"""torch.compile, with the backend that the user named."""

from __future__ import annotations

import contextlib
import difflib
import gc
import sys
import traceback
from typing import Any, Callable, ContextManager, Iterator, Mapping

import torch

from .._observe.errors import describe, device_error
from .._observe.observe import Observation, Observer
from .._passes.fx_pass import FxPass
from .._program.loading import load_named
from .._program.program import Arguments, BadUsage, Program, tensors_in
from .._torch_internals import (
    COMPILED_AUTOGRAD,
    DYNAMO,
    GRAPH_CACHES,
    INDUCTOR_PASSES,
    KERNEL_BATCHES,
    MODES,
    OUTPUT_STRIDES,
    SHORTCUTS,
    STANCE,
    lacking,
)
from .._triton import simulation
from .._triton.tuning import Tuning
from . import inductor_passes
from .exported import Unsupported
from .generated_code import TRITON, GeneratedCode, probe_vector_instructions
from .settings import GraphRuns, Settings, private_graph_caches

GENERATE_NO_CODE = ("eager", "aot_eager", inductor_passes.NAME)
MakeObserver = Callable[[Program, Callable[..., object]], Observer]

proven_backends: set[str] = set()  # They have compiled in this process, or in the one that it was forked from.


def find_backend(spec: str) -> object:
    """A registered name, FILE.py:NAME or module:NAME."""
    if spec == inductor_passes.NAME:
        return inductor_passes.backend if INDUCTOR_PASSES.is_present() else "inductor"
    if spec == simulation.BACKEND:
        return "inductor"
    if ":" in spec:
        backend = load_named(spec, "backend")
        if not callable(backend):
            raise BadUsage(f"{spec} is no function")
        return backend
    lookup_backend = DYNAMO.lookup_backend
    try:
        lookup_backend(spec)
    except Exception:
        nearest = difflib.get_close_matches(spec, DYNAMO.list_backends(exclude_tags=()), 1, 0)
        raise BadUsage(f"PyTorch has no backend '{spec}'; the nearest is '{nearest[0]}'") from None
    return spec


def _plain_frame(_: object, frame: traceback.FrameSummary, **__: object) -> str:
    return f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}\n    {frame.line}\n'


def _take_shortcuts() -> None:
    """These save a third of the time and use private interfaces, so findings are confirmed without."""
    if SHORTCUTS.find("profile_guards"):
        SHORTCUTS.replace_for_good("profile_guards", lambda *_: 0.0)  # It flushes the CPU's cache, to log a time.
    if SHORTCUTS.find("log_metrics"):
        SHORTCUTS.replace_for_good("log_metrics", lambda *_: None)
    if SHORTCUTS.find("reset_philox") and SHORTCUTS.find("uses_philox") and not SHORTCUTS.uses_philox:
        SHORTCUTS.reset_philox()
        SHORTCUTS.replace_for_good("reset_philox", lambda: None)  # It makes six fake tensors, which nothing reads.
    # Python parses each line of a traceback to underline a part of it, and Dynamo formats many.
    traceback.StackSummary.format_frame_summary = _plain_frame  # type: ignore[assignment]
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)  # Nearly all that a compilation allocates lives until its end.


def _refusing(reason: str) -> Callable[..., object]:
    def refuse(*_: object, **__: object) -> object:
        raise Unsupported(reason)

    return refuse


def _has_a_misaligned_tensor(args: Arguments) -> bool:
    return any(type(t) is torch.Tensor and t.layout == torch.strided and t.data_ptr() % 16 for t in tensors_in(args))


class Trial:
    """One program's calls on the target, up to the first that raises."""

    def __init__(self, observer: Observer, eager: list[Observation], compiler: Compiler) -> None:
        self.observer = observer
        self.eager = eager
        self.compiler = compiler
        self.calls: list[Observation] = []
        self.breaks = 0
        self.generated: set[str] = set()

    @property
    def has_raised(self) -> bool:
        return any("error" in call for call in self.calls)

    def advance(self) -> None:
        """If a call is stopped from outside, the next `advance` begins again, since calls may share state."""
        counters = DYNAMO.counters
        counters.clear()
        program = self.observer.program
        self.compiler.settings.apply(program.is_a_case)
        self.calls = []
        try:
            for number, (args, reference) in enumerate(zip(program.calls(), self.eager)):
                if "error" in reference or (self.calls and "error" in self.calls[-1]):
                    break
                if program.warms_the_cache or self.compiler.compiles_each_call:
                    DYNAMO.reset()
                runs_before = self.compiler.graph_runs.count
                is_spare = number >= len(self.eager) - program.spare_calls and not self.compiler.compiles_each_call
                is_misaligned = number > 0 and self.compiler.is_simulated and _has_a_misaligned_tensor(args)
                call = (self._observe_if_compiled if is_spare else self._observe)(number, args, reference)
                self.calls.append({**call, "ran_compiled_code": self.compiler.graph_runs.count > runs_before})
                if is_misaligned and self.calls[-1]["ran_compiled_code"]:
                    self.generated.add(TRITON + "misaligned in a later call")
            self._try_without_after()
        finally:
            self.breaks += sum(counters["graph_break"].values())
            if self.compiler.generated_code is not None:
                self.generated |= self.compiler.generated_code.take()

    def with_other_tunings(self) -> list[list[Observation]]:
        """The calls again, for each choice of the autotuner's that would have gone otherwise. Only for a case."""
        first, runs = self.calls, []
        for choice in self.compiler.other_tunings():
            with self.compiler.tuning.choosing(choice):
                self.advance()
            runs.append(self.calls)
        self.calls = first
        return runs

    def _observe_if_compiled(self, number: int, args: Arguments, reference: Observation) -> Observation:
        """A call costs a hundredth of a compilation, so it is made only if the guards accept it."""
        if not STANCE.is_present():
            return {"skipped": True}
        with STANCE.set("fail_on_recompile"):
            call = self._observe(number, args, reference)
        is_rejected = "fail_on_recompile" in str(call.get("error") or call.get("stopped")).partition("\n")[0]
        return {"skipped": True} if is_rejected else call

    def _try_without_after(self) -> None:
        """A backward that raises even then is not excused by what `after` has done."""
        for number, (call, reference) in enumerate(zip(self.calls, self.eager)):
            if call.get("after_wrote") or call.get("after_freed"):
                args = self.observer.program.calls()[number]
                alone = self._observe(number, args, reference.get("undisturbed", reference), with_after=False)
                if "stopped" in alone:
                    call.update(alone, after_wrote=False, after_freed=False)

    def _observe(self, number: int, args: Arguments, reference: Observation, with_after: bool = True) -> Observation:
        try:
            return self.observer.observe(number, args, {"roots": [], **reference["plan"]}, with_after)
        except Exception as error:  # Eager's results could be read, so the target's are of another kind.
            return {"error": f"its results cannot be read: {describe(error)}"}


class Compiler:
    def __init__(self, options: Mapping[str, Any], backend: object = None) -> None:
        """`backend` stands in for the one that the options name."""
        DYNAMO.require()
        self.backend = backend or find_backend(options["backend"])
        self.is_simulated = options["backend"] == simulation.BACKEND
        self._simulation = contextlib.ExitStack()
        self.tuning = self._simulation.enter_context(simulation.simulated_gpu()) if self.is_simulated else Tuning()
        self.settings = Settings(options["backend"], options["mode"], options["options"])
        self.settings.apply()
        self.graph_runs = GraphRuns()
        self.generated_code = None if options["backend"] in GENERATE_NO_CODE else GeneratedCode()
        self.compiles_each_call = False  # Afresh, so that no guard and no cache has a say.
        self.device = options["device"]
        self.compiled_autograd = options["compiled_autograd"]
        if self.compiled_autograd and not COMPILED_AUTOGRAD.is_present():
            raise BadUsage(f"PyTorch {torch.__version__} has no compiled autograd")
        try:
            self._probe = torch.ones(2, device=torch.device(options["device"]))
        except Exception as error:
            raise RuntimeError(f"PyTorch cannot use the device '{options['device']}': {error}") from None
        self._stock_backend = self.backend if isinstance(self.backend, str) else "aot_eager"
        self.fx_pass = FxPass(options["pass"]) if options["pass"] else None
        if self.fx_pass is not None:
            self.backend = self.fx_pass.in_backend(self.backend, options["stage"])
        self._is_inductor = options["backend"] in ("inductor", inductor_passes.NAME, simulation.BACKEND)
        self._is_hunting = options["hunting"]
        if self._is_hunting:
            _take_shortcuts()

    def lacks(self) -> list[str]:
        """What it works without, for the worker's greeting."""
        interfaces = [MODES] if "mode" in self.settings.keywords else []
        if self._is_inductor:
            interfaces += [GRAPH_CACHES, INDUCTOR_PASSES, OUTPUT_STRIDES, KERNEL_BATCHES]
        return lacking(interfaces + ([STANCE, SHORTCUTS] if self._is_hunting else []))

    def prove(self) -> None:
        """A missing C++ compiler must not pass for a finding. A user's backend may fail as it likes."""
        if (simulation.BACKEND if self.is_simulated else self._stock_backend) not in proven_backends:
            if self._stock_backend == "inductor" and not self.is_simulated:
                probe_vector_instructions()
            torch.compile(lambda x: x + 1, backend=self._stock_backend)(self._probe)
        if self.generated_code is not None:
            self.generated_code.take()

    @contextlib.contextmanager
    def using(self, backend: object, compiles_each_call: bool = False, **keywords: object) -> Iterator[None]:
        """Another backend gets none of the keywords of torch.compile that are meant for this one."""
        own = ("mode", "options") if backend != self.backend else ()
        kept = {key: value for key, value in self.settings.keywords.items() if key not in own}
        outer = self.backend, self.compiles_each_call, self.settings.keywords
        self.backend, self.compiles_each_call = backend, compiles_each_call
        self.settings.keywords = {**kept, **keywords}
        try:
            yield
        finally:
            self.backend, self.compiles_each_call, self.settings.keywords = outer

    def close(self) -> None:
        self.graph_runs.stop()
        if self.generated_code is not None:
            self.generated_code.stop()
        self.settings.undo()
        self._simulation.close()

    @property
    def has_graph_caches(self) -> bool:
        return self.backend == "inductor" and not self.is_simulated

    def other_tunings(self) -> list[int]:
        """What the autotuner could have chosen in the latest run, with another result."""
        return sorted(self.tuning.other_choices - {self.tuning.choice})

    def _around_backward(self) -> ContextManager[object]:
        if not self.compiled_autograd:
            return contextlib.nullcontext()
        context: ContextManager[object] = COMPILED_AUTOGRAD.enable(torch.compile(backend=self.backend))
        return context

    def versions(self) -> list[str]:
        """Of the packages under test, besides PyTorch."""
        return [f"Triton {sys.modules['triton'].__version__}"] if self.is_simulated else []

    def compile(self, program: Program) -> Callable[..., object]:
        keywords = {"dynamic": program.dynamic, "fullgraph": program.fullgraph, **self.settings.keywords}
        compiled: Callable[..., object] = torch.compile(program.fn, backend=self.backend, **keywords)
        return compiled

    def _reason_to_refuse(self, program: Program) -> str:
        """Without these interfaces it would agree, and what it is there to test would not have run."""
        lacks_caches = self.settings.wants_graph_caches and not GRAPH_CACHES.is_present()
        if lacks_caches and (program.warms_the_cache or GRAPH_CACHES.has_gone()):
            return "the graph caches, which are out of reach in this PyTorch"
        if program.warms_the_cache and self.is_simulated:
            return "the graph caches, on the simulated GPU"
        if program.spare_calls and not self.compiles_each_call and STANCE.has_gone():
            return "spare calls, since this PyTorch lacks set_stance"
        return ""

    def begin(self, program: Program, eager: list[Observation], make_observer: MakeObserver = Observer) -> Trial:
        self.settings.apply(program.is_a_case)
        reason = self._reason_to_refuse(program)
        observer = make_observer(program, _refusing(reason) if reason else self.compile(program))
        observer.around_backward = self._around_backward
        return Trial(observer, eager, self)

    def run(
        self,
        program: Program,
        eager: list[Observation],
        with_pass: bool = True,
        make_observer: MakeObserver = Observer,
        only_rebuilds: bool = False,
    ) -> Trial:
        if self.fx_pass is not None:
            self.fx_pass.begin(with_pass, only_rebuilds)
        DYNAMO.reset()
        self.tuning.begin()
        has_caches = program.warms_the_cache and self.has_graph_caches and not self.compiles_each_call
        with private_graph_caches(self.settings, has_caches):
            trial = self.begin(program, eager, make_observer)
            trial.advance()
        return trial

    def run_as_a_baseline(self, program: Program, eager: list[Observation]) -> Trial:
        """Inductor traces again whatever a pass has touched, and no pass is to blame if that raises."""
        trial = self.run(program, eager, with_pass=False)
        if self.fx_pass is None or not self.fx_pass.is_in_inductor or trial.has_raised:
            return trial
        rebuilt = self.run(program, eager, with_pass=False, only_rebuilds=True)
        return rebuilt if rebuilt.has_raised else trial

    def answer(self, trial: Trial) -> dict[str, object]:
        """What was observed, what was really compiled, and what the pass did to it."""
        return {
            "target": trial.calls,
            "other_tunings": trial.with_other_tunings() if trial.observer.program.is_a_case else [],
            "breaks": trial.breaks,
            "generated": sorted(trial.generated),
            "device_error": device_error(self.device, trial.calls),
            "changed_graphs": self.fx_pass.changed_graphs if self.fx_pass else 0,
            "graph_log": self.fx_pass.graph_log if self.fx_pass else "",
            "bad_usage": self.fx_pass.misuse if self.fx_pass else "",
        }
