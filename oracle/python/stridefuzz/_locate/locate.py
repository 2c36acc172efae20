"""Finds out where in torch.compile a failure comes from. The harness judges each trial.

1. The stage. Against a baseline build, that is the changed function whose old version cures it. Otherwise it is the
   first that is wrong of Dynamo, AOTAutograd and each of Inductor's passes, unless each call is right when compiled
   alone, which blames the guards. An adapter names its own stages.
2. The switches that cure it, where the stage is too large to tell causes apart.
3. For a report, the files and functions to look at.
"""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
from typing import Any, Callable, Sequence

from .. import _torch_internals
from .._compilers import inductor_passes
from .._compilers.adapters import STAGES_OF_EXPORT, AdapterCompiler
from .._compilers.compiler import Compiler
from .._compilers.kernels import KernelBatch, NotBuilt
from .._observe.observe import Observation, eager_run
from .._observe.places import Place
from .._passes.builds import Changes, is_one_edit
from .._program.program import Program
from .._torch_internals import INDUCTOR_PASSES
from . import cures, spectrum
from .ladder import REINPLACING, Ladder, Pass, text_of

# The harness's word on a trial.
SAME, AGREED = "same", "agreed"
Judge = Callable[["list[Observation]"], str]
MOST_PLACES = 5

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
# Eager refuses a write that overlaps what it reads, where a kernel would silently go wrong.
OVERLAP = "input tensor and the written-to tensor refer to a single memory location"


@dataclasses.dataclass
class Stage:
    name: str
    backend: object  # The quickest that shows the failure.
    folders: Sequence[str] = ()  # Where its code is.
    switches: Sequence[cures.Switch] = ()
    grain: str = "stage"  # Or "pass", or "function".
    places: Sequence[Place] = ()
    graphs: str = ""

    @property
    def is_before_the_backend(self) -> bool:
        return self.backend in ("eager", "aot_eager") or self.name in STAGES_OF_EXPORT


def _before_and_after(blamed: Pass) -> str:
    return "".join(
        f"Before {blamed.name}:\n{before.strip()}\n\n" + (f"After it:\n{after.strip()}\n\n" if after else "")
        for before, after in blamed.changes
    )


class Locator:
    def __init__(self, compiler: Compiler, program: Program, eager: list[Observation], judge: Judge) -> None:
        self._compiler = compiler
        self._program = program
        self._eager = eager
        self._judge = judge
        self._calls: list[Observation] = []  # Of the latest trial that failed in the same way.

    def _verdict(self, calls: list[Observation]) -> str:
        verdict = self._judge(calls)
        if verdict == SAME:
            self._calls = calls
        return verdict

    def _run(self, backend: object, **how: Any) -> str:
        with self._compiler.using(backend, **how):
            return self._verdict(self._compiler.run(self._program, self._eager).calls)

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
        grain = "function" if is_one_edit(change) else "pass"
        return Stage(change.name, self._compiler.backend, grain=grain, places=[change.place])

    def stage(self) -> Stage:
        own = self._compiler.backend
        if isinstance(self._compiler, AdapterCompiler):
            return self._first_wrong_stage(self._compiler)
        is_aot_autograd = isinstance(own, str) and own.startswith("aot_")
        if own == "eager" or own == "aot_eager" or self._run("aot_eager") == SAME:
            if own == "eager" or self._run("eager") == SAME:
                return self._guards("eager") or Stage("Dynamo", "eager", ["_dynamo/"])
            return self._guards("aot_eager") or Stage("AOTAutograd", "aot_eager", AOT_AUTOGRAD, cures.OF_AOT_AUTOGRAD)
        if own != "inductor":
            return Stage("AOTAutograd", own, AOT_AUTOGRAD) if is_aot_autograd else Stage("", own)
        in_passes = self._first_wrong_pass() if INDUCTOR_PASSES.is_present() else None
        if in_passes is not None:
            return self._guards(inductor_passes.backend) or in_passes
        name = "Inductor (lowering and code generation)" if INDUCTOR_PASSES.is_present() else "Inductor"
        return self._guards(own) or Stage(name, own, CODE_GENERATION, cures.OF_CODE_GENERATION)

    def _first_wrong_stage(self, compiler: AdapterCompiler) -> Stage:
        wrong = (Stage(name, stage) for name, stage in compiler.stages.items() if self._run(stage) == SAME)
        return next(wrong, Stage(compiler.last_stage, compiler.backend))

    def _guards(self, backend: object) -> Stage | None:
        if len(self._eager) < 2 or self._run(backend, compiles_each_call=True) != AGREED:
            return None
        if self._program.warms_the_cache:
            return Stage("the graph caches", backend, places=[Place("torch/_inductor/codecache.py", "FxGraphCache")])
        # A call that is compiled alone has no automatic dynamic shapes.
        if self._program.dynamic is None and self._run(backend, compiles_each_call=True, dynamic=True) != AGREED:
            return None
        return Stage("the guards", backend, GUARDS, places=[Place("torch/_dynamo/guards.py", "GuardBuilder")])

    def _first_wrong_pass(self) -> Stage | None:
        def blame(ladder: Ladder, shown_by: Pass) -> Stage:
            blamed = ladder.answerable_for(shown_by)
            files = [place.file[len("torch/") :] for place in blamed.places] or ["_inductor/fx_passes/"]
            name = f"Inductor ({blamed.name})"
            grain = "stage" if blamed.name == REINPLACING else "pass"  # That one has many ways to go wrong.
            return Stage(name, inductor_passes.backend, files, (), grain, blamed.places, _before_and_after(blamed))

        def is_wrong(calls: list[Observation]) -> bool:
            return self._verdict(calls) == SAME or any(OVERLAP in call.get("innermost_message", "") for call in calls)

        ladder = Ladder()
        with self._compiler.using(ladder.backend), ladder.watching():
            trial = self._compiler.run(self._program, self._eager)
            raising = [one for one in ladder.passes.values() if one.has_raised]
            if raising:
                return blame(ladder, raising[0]) if self._verdict(trial.calls) == SAME else None
            if not is_wrong(trial.calls):
                for rung, one in enumerate(list(ladder.passes.values())):
                    if one.is_post_grad and one.changes:
                        ladder.rung = rung
                        trial.advance()
                        if is_wrong(trial.calls):
                            return blame(ladder, one)
                return None
        early = {key: one for key, one in ladder.passes.items() if not one.is_post_grad and one.changes}
        for count in reversed(range(len(early))):
            fewer = Ladder(count, list(early))
            with self._compiler.using(fewer.backend), fewer.watching():
                if not is_wrong(self._compiler.run(self._program, self._eager).calls):
                    return blame(ladder, list(early.values())[count])
        return Stage("Inductor (decompositions and partitioning)", inductor_passes.backend, DECOMPOSITIONS)

    def cures_in(self, stage: Stage) -> list[str]:
        found = []
        for switch in stage.switches:
            with switch.turn():
                if switch.needs in self._program.source and self._run(stage.backend) == AGREED:
                    found.append(switch.name)
        return found

    def places_in(self, stage: Stage, neighbours: Sequence[Program]) -> list[Place]:
        """The stage's own, those that raised, and then those that only the failing case reaches."""

        def run_of(program: Program) -> Callable[[], None]:
            eager = eager_run(program)

            def run() -> None:
                with self._compiler.using(stage.backend), KernelBatch().deferring(), contextlib.suppress(NotBuilt):
                    self._compiler.run(program, eager)

            return run

        if not self._calls:
            self._run(stage.backend)
        raisers = [Place(*place) for call in self._calls for place in call.get("raised_by", [])]
        hints = []
        if stage.folders:
            hints = spectrum.suspects(run_of(self._program), [run_of(other) for other in neighbours], stage.folders)
        if stage.backend == "inductor":  # Among so many functions the ranking knows only the file.
            hints = [Place(place.file, "") for place in hints]
        return list(dict.fromkeys([*stage.places, *raisers, *hints]))[:MOST_PLACES]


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
        ladder = Ladder()
        with compiler.using(ladder.backend), ladder.watching():
            compiler.run(program, eager)
        for one in ladder.passes.values():
            name = f"Inductor ({one.name})"
            graphs[name] = graphs.get(name, "") + "".join(after for _, after in one.changes)
    return list(graphs.items())
