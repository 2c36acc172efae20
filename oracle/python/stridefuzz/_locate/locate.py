"""Finds out where in torch.compile a failure comes from. The harness judges each trial.

1. The stage. Against a baseline build, that is the changed function whose old version cures it. Otherwise it is the
   first that is wrong of Dynamo, AOTAutograd and each of Inductor's passes, unless each call is right when compiled
   alone, which blames the guards. An adapter names its own stages.
2. The switches that cure it, where the stage is too large to tell causes apart.
3. For a report, the files and functions to look at: those that raised, and those without which it agrees.
"""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
import functools
from typing import Any, Iterable, Sequence

from .. import _torch_internals
from .._compilers import inductor_passes
from .._compilers.adapters import STAGES_OF_EXPORT, AdapterCompiler
from .._compilers.compiler import Compiler
from .._compilers.kernels import KernelBatch, NotBuilt
from .._observe.observe import Observation, eager_run
from .._observe.places import Place
from .._passes.builds import Changes, is_one_edit
from .._program.program import Program
from .._torch_internals import DYNAMO, INDUCTOR_PASSES
from . import parts, spectrum, workarounds
from .experiments import AGREED, SAME, Experiments, Judge
from .pass_recorder import REINPLACING, Pass, PassRecorder, text_of
from .subjects import Answer, Subject

MOST_PLACES = 5
MOST_WITH_HINTS = 3  # Further down, coverage is seldom right.

AOT_AUTOGRAD = ("_functorch/", "_higher_order_ops/", "_subclasses/functional_tensor.py")
GUARDS = (
    "_dynamo/guards.py",
    "_functorch/_aot_autograd/input_output_analysis.py",
    "fx/experimental/symbolic_shapes.py",
)
DECOMPOSITIONS = ("_inductor/decomposition.py", "_decomp/", "_refs/", "_prims", "_functorch/partitioners.py")
CODE_GENERATION = tuple(
    f"_inductor/{part}"
    for part in (
        "lowering",
        "ir.py",
        "scheduler",
        "dependencies",
        "codegen/",
        "graph.py",
        "index_propagation",
        "mkldnn",
        "kernel/",
    )
)
RUNS_GENERATED_CODE = "_inductor/output_code.py"
TRACERS = ("fx/experimental/proxy_tensor.py", "fx/_symbolic_trace.py")
FX_GRAPH_CACHE = Place("torch/_inductor/codecache.py", "FxGraphCache")
# Eager refuses a write that overlaps what it reads, where a kernel would silently go wrong.
OVERLAP = "input tensor and the written-to tensor refer to a single memory location"


@dataclasses.dataclass
class Stage:
    name: str
    backend: object  # The quickest that shows the failure.
    folders: Sequence[str] = ()  # Where its code is.
    switches: Sequence[workarounds.Switch] = ()
    granularity: str = "stage"  # Or "pass", or "function".
    places: Sequence[Place] = ()
    graphs: str = ""
    made_of: Sequence[parts.Parts] = ()  # What it can be narrowed to. The first that cures it is blamed.

    @property
    def is_before_the_backend(self) -> bool:
        return self.backend in ("eager", "aot_eager") or self.name in STAGES_OF_EXPORT


def _before_and_after(blamed: Pass) -> str:
    return "".join(
        f"Before {blamed.name}:\n{before.strip()}\n\n" + (f"After it:\n{after.strip()}\n\n" if after else "")
        for before, after in blamed.changes
    )


def _is_wrong(verdict: str, calls: list[Observation]) -> bool:
    return verdict == SAME or any(OVERLAP in call.get("innermost_message", "") for call in calls)


def _stage_of(recorder: PassRecorder, shown_by: Pass) -> Stage:
    blamed = recorder.answerable_for(shown_by)
    files = [place.file[len("torch/") :] for place in blamed.places] or ["_inductor/fx_passes/"]
    name = f"Inductor ({blamed.name})"
    granularity = "stage" if blamed.name == REINPLACING else "pass"  # That one has many ways to go wrong.
    made_of = [parts.PATTERNS] if blamed.patterns > 1 else []
    places = [place for place in blamed.places if place.function != "PatternMatcherPass.apply"] or blamed.places
    return Stage(name, inductor_passes.backend, files, (), granularity, places, _before_and_after(blamed), made_of)


def _raisers_in(calls: list[Observation]) -> list[Place]:
    """The innermost first, without frames that were only on the way, or whose code PyTorch has generated."""
    frames = [Place(*place) for call in calls for place in call.get("raised_by", []) if place[0].endswith(".py")]
    if frames and frames[0].file.endswith(RUNS_GENERATED_CODE):
        return [place for call in calls for place in parts.fake_kernels_named_in(call.get("innermost_message", ""))]
    return frames[:1] + [place for place in frames[1:] if not place.file.endswith(TRACERS)]


def _cache_that_was_hit() -> Place:
    """That of AOTAutograd is asked first, and has the graphs of Inductor's inside."""
    if DYNAMO.counters["aot_autograd"]["autograd_cache_hit"]:
        return Place("torch/_functorch/_aot_autograd/autograd_cache.py", "AOTAutogradCache")
    return FX_GRAPH_CACHE


class Locator:
    def __init__(self, compiler: Compiler, subject: Subject, judge: Judge) -> None:
        self._compiler = compiler
        self._subject = subject
        self._experiments = Experiments(compiler, subject, judge)
        self.culprit = ""  # The part that `places_in` has narrowed a wrong result to.

    def _run(self, backend: object, **how: Any) -> str:
        return self._experiments.run(backend, **how).verdict

    def changed_function(self, changes: Changes, blamed: Sequence[str]) -> Stage | None:
        """Puts ever more of the baseline's functions back, by bisection, up to the first that cures it.

        Those that have a finding go back first. So where two each break the case, the one without gets its own.
        """
        candidates = changes.revertible(first=lambda change: change.name in blamed)

        def is_cured_by(count: int) -> bool:
            with changes.reverted(candidates[:count]):
                return self._run(self._compiler.backend) == AGREED

        if not candidates or not is_cured_by(len(candidates)):
            return None
        change = candidates[bisect.bisect_left(range(1, len(candidates)), True, key=is_cured_by)]
        granularity = "function" if is_one_edit(change) else "pass"
        return Stage(change.name, self._compiler.backend, granularity=granularity, places=[change.place])

    def failing_tuning(self) -> int:
        """The choice of the autotuner's with which it fails."""
        compiler = self._compiler
        if not compiler.is_simulated:
            return 0
        first = self._experiments.run(compiler.backend, notes=compiler.other_tunings)
        for choice in (first.notes or []) if first.verdict != SAME else []:
            if self._run(compiler.backend, within=functools.partial(compiler.tuning.choosing, choice)) == SAME:
                return int(choice)
        return 0

    def stage(self) -> Stage:
        own = self._compiler.backend
        if isinstance(self._compiler, AdapterCompiler):
            return self._first_wrong_stage(self._compiler)
        is_aot_autograd = isinstance(own, str) and own.startswith("aot_")
        if own == "eager" or own == "aot_eager" or self._run("aot_eager") == SAME:
            if own == "eager" or self._run("eager") == SAME:
                return self._guards("eager") or Stage("Dynamo", "eager", ["_dynamo/"], made_of=[parts.TRACED_CALLS])
            return self._guards("aot_eager") or Stage(
                "AOTAutograd", "aot_eager", AOT_AUTOGRAD, workarounds.OF_AOT_AUTOGRAD, made_of=[parts.DECOMPOSITIONS]
            )
        if own != "inductor":
            return Stage("AOTAutograd", own, AOT_AUTOGRAD) if is_aot_autograd else Stage("", own)
        in_passes = self._first_wrong_pass() if INDUCTOR_PASSES.is_present() else None
        if in_passes is not None:
            return self._guards(inductor_passes.backend) or in_passes
        name = "Inductor (lowering and code generation)" if INDUCTOR_PASSES.is_present() else "Inductor"
        name = "Inductor (lowering and Triton code generation)" if self._compiler.is_simulated else name
        return self._guards(own) or Stage(
            name, own, CODE_GENERATION, workarounds.OF_CODE_GENERATION, made_of=[parts.PATTERNS, parts.LOWERINGS]
        )

    def _first_wrong_stage(self, compiler: AdapterCompiler) -> Stage:
        wrong = (Stage(name, stage) for name, stage in compiler.stages.items() if self._run(stage) == SAME)
        return next(wrong, Stage(compiler.last_stage, compiler.backend))

    def _guards(self, backend: object) -> Stage | None:
        if self._subject.calls < 2 or self._run(backend, compiles_each_call=True, with_caches=False) != AGREED:
            return None
        about = self._subject.apart(lambda one: {"warms": one.warms_the_cache, "dynamic": one.dynamic})
        has_caches = backend == "inductor" and self._compiler.has_graph_caches and not self._subject.is_a_case
        if about["warms"] or (has_caches and self._run(backend, with_caches=False) == AGREED):
            hit = self._experiments.run(backend, notes=_cache_that_was_hit).notes or FX_GRAPH_CACHE
            return Stage("the graph caches", backend, places=[Place(*hit), FX_GRAPH_CACHE])
        # A call that is compiled alone has no automatic dynamic shapes.
        is_automatic = about["dynamic"] is None
        if is_automatic and self._run(backend, compiles_each_call=True, with_caches=False, dynamic=True) != AGREED:
            return None
        places = [Place("torch/_dynamo/guards.py", "GuardBuilder")]
        made_of = [parts.TRACED_CALLS] if backend == "eager" else []
        return Stage("the guards", backend, GUARDS, places=places, made_of=made_of)

    def _is_wrong_on(self, recorder: PassRecorder) -> bool:
        outcome = self._experiments.run(recorder.backend, recorder.watching)
        return _is_wrong(outcome.verdict, outcome.calls)

    def _first_wrong_pass(self) -> Stage | None:
        recorder = PassRecorder()

        def record(program: Program) -> Answer:
            """A case needs only this compilation for all the snapshots."""
            with self._compiler.using(recorder.backend), recorder.watching():
                trial = self._subject.run(program, False)
                runs = {"-1": trial.calls}
                for snapshot in recorder.snapshots() if self._subject.is_a_case and not recorder.raising() else ():
                    recorder.snapshot = snapshot
                    trial.advance()
                    runs[str(snapshot)] = trial.calls
            return {"runs": runs, "passes": recorder.as_json()}

        def is_wrong_at(snapshot: int) -> bool:
            calls = recorded["runs"].get(str(snapshot))
            if calls is None:
                return self._is_wrong_on(PassRecorder(snapshot=snapshot))
            return _is_wrong(self._experiments.verdict_on(calls), calls)

        recorded = self._subject.apart(record)
        if "passes" not in recorded:
            return None
        recorder.take_passes_from(recorded["passes"])
        if (raising := recorder.raising()) is not None:
            return (
                _stage_of(recorder, raising) if self._experiments.verdict_on(recorded["runs"]["-1"]) == SAME else None
            )
        if not is_wrong_at(-1):
            wrong = next(filter(is_wrong_at, recorder.snapshots()), None)
            return None if wrong is None else _stage_of(recorder, list(recorder.passes.values())[wrong])
        early = {key: one for key, one in recorder.passes.items() if not one.is_post_grad and one.changes}
        for count in reversed(range(len(early))):
            if not self._is_wrong_on(PassRecorder(count, list(early))):
                return _stage_of(recorder, list(early.values())[count])
        name = "Inductor (decompositions and partitioning)"
        return Stage(name, inductor_passes.backend, DECOMPOSITIONS, made_of=[parts.DECOMPOSITIONS])

    def workarounds_in(self, stage: Stage) -> list[str]:
        switches = [switch for switch in stage.switches if switch.needs in self._subject.source]
        return [switch.name for switch in switches if self._run(stage.backend, within=switch.turn) == AGREED]

    def places_in(self, stage: Stage, neighbours: Iterable[Subject]) -> list[Place]:
        """Each has evidence: it raised, the failure goes away without it, or only the failing case reaches it."""
        if not self._experiments.failing_calls:
            self._run(stage.backend)
        calls = self._experiments.failing_calls
        raisers = _raisers_in(calls)
        if any("error" in call and not call["ran_compiled_code"] for call in calls):  # It raised as it compiled.
            found = [*stage.places, *raisers]
        else:
            culprits, is_settled = self._narrow(stage)
            found = list(dict.fromkeys([*culprits, *([] if is_settled else stage.places), *raisers]))
            if not is_settled and len(found) < MOST_WITH_HINTS:
                found = list(dict.fromkeys([*found, *self._hints(stage, neighbours, found)]))[:MOST_WITH_HINTS]
        return list(dict.fromkeys(found))[:MOST_PLACES]

    def _narrow(self, stage: Stage) -> tuple[list[Place], bool]:
        """The places that experiments point to, and whether that leaves no doubt."""
        experiments, backend = self._experiments, stage.backend
        places: list[Place] = []
        self.culprit = stage.name if stage.granularity == "pass" and not stage.made_of else ""
        for kind in stage.made_of:
            name, places = experiments.culprit(kind, backend)
            if places:  # An operator tells more than the function that many share, and a line of the program less.
                self.culprit = f"{name if kind is parts.LOWERINGS else ''} {places[0].function}".strip()
            if places and kind in (parts.DECOMPOSITIONS, parts.PATTERNS):
                return places, True
        if parts.LOWERINGS in stage.made_of:
            # An operator that falls back takes its code with it, so whatever wrote that code is suspect too.
            kernels = experiments.used(parts.CODE_GENERATORS, backend)
            if parts.VECTORS in kernels and experiments.is_cured_without(parts.CODE_GENERATORS, parts.VECTORS, backend):
                return [kernels[parts.VECTORS][-1], *places], True
            places = [*places, *kernels.get("others", [])[-1:]] if places else []
        is_settled = stage.name == "Dynamo" and bool(places)
        if stage.name == "Dynamo" and not is_settled:  # Reduction leaves only side effects that matter.
            places += [place for found in experiments.used(parts.REPEATED_EFFECTS, backend).values() for place in found]
        return places, is_settled

    def _hints(self, stage: Stage, neighbours: Iterable[Subject], found: list[Place]) -> list[Place]:
        def reached_by(subject: Subject) -> list[spectrum.Point]:
            def task(program: Program) -> Answer:
                def run() -> None:
                    with self._compiler.using(stage.backend), KernelBatch().deferring(), contextlib.suppress(NotBuilt):
                        subject.run(program, False)

                return {"points": spectrum.reached_by(run, stage.folders)}

            return list(subject.apart(task).get("points", []))

        if not stage.folders or not spectrum.IS_POSSIBLE:
            return []
        passing = [points for points in map(reached_by, neighbours) if points]
        hints = spectrum.suspects(reached_by(self._subject), passing) if passing else []
        if stage.backend != "inductor":
            return hints
        # Among so many functions the ranking knows only the file.
        return [Place(hint.file, "") for hint in hints if all(hint.file != place.file for place in found)]


def graphs_of(compiler: Compiler, program: Program) -> list[tuple[str, str]]:
    """What each stage makes of the program, by the stage's name."""
    import functorch.compile

    if isinstance(compiler, AdapterCompiler):
        return []
    graphs: dict[str, str] = {"Dynamo": "", "AOTAutograd": ""}

    def keep(stage: str, module: Any) -> Any:
        graphs[stage] += text_of(module)
        return module

    after_aot_autograd = _torch_internals.AOT_AUTOGRAD.as_backend(
        fw_compiler=lambda module, _: functorch.compile.make_boxed_func(keep("AOTAutograd", module).forward),
        partition_fn=functorch.compile.min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )
    eager = eager_run(program)
    with compiler.using(lambda module, inputs: after_aot_autograd(keep("Dynamo", module), inputs)):
        compiler.run(program, eager)
    if compiler.backend == "inductor" and INDUCTOR_PASSES.is_present():
        recorder = PassRecorder()
        with compiler.using(recorder.backend), recorder.watching():
            compiler.run(program, eager)
        for one in recorder.passes.values():
            name = f"Inductor ({one.name})"
            graphs[name] = graphs.get(name, "") + "".join(after for _, after in one.changes)
    return list(graphs.items())
