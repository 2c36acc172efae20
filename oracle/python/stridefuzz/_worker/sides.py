"""Answers the harness's requests about a user's program. oracle/client/program_check.cpp asks, and judges."""

from __future__ import annotations

from typing import Any, Callable, Dict, Protocol

from .._compilers.compiler import Compiler, Trial
from .._compilers.settings import private_graph_caches
from .._diverge.programs import divergence_in
from .._observe.draws import ExtremeDraws
from .._observe.state_observer import StateObserver, reading_into
from .._program.program import Program
from .._program.really_eager import really_eager
from .._program.variations import variations_of
from .._shadow.watch import WatchingObserver

Answer = Dict[str, Any]
OTHER_SEED = 1_000_000


class Subject(Protocol):
    def apart(self, task: Callable[[Program], Answer], variation: str = "", may_die: bool = False) -> Answer:
        """Runs the task on the program in its first state, with the code of the variation added to it."""


@really_eager()
def _eager(request: Answer, program: Program) -> Answer:
    draws = request.get("draws")
    observer = StateObserver(
        program, program.fn, reading_into(request["folder"]), OTHER_SEED if draws == "other" else 0
    )
    if draws in ("lowest", "highest"):
        observer.running = lambda: ExtremeDraws(draws == "highest")  # type: ignore[method-assign]
    return {"eager": observer.run(request.get("plans")), "is_varied": bool(request.get("variation"))}


@really_eager()
def _float64(request: Answer, program: Program) -> Answer:
    observer = WatchingObserver(program, request["folder"], request["noise"])
    try:
        return {"eager": observer.run(request["plans"]), **observer.report()}
    except Exception:  # The plain run has worked, so the program cannot bear being watched.
        return {}


def run_on_target(request: Answer, program: Program, compiler: Compiler, with_caches: bool = True) -> Trial:
    def observer(program: Program, compiled: Callable[..., object]) -> StateObserver:
        return StateObserver(program, compiled, reading_into(request["folder"]))

    compiler.settings.draws = request["draws"]
    has_caches = with_caches and compiler.has_graph_caches and compiler.fx_pass is None
    with private_graph_caches(compiler.settings, has_caches):
        return compiler.run(program, request["eager"], request.get("with_pass", True), observer)


def eager_unless_rejected(subject: Subject, folder: str) -> list[Answer]:
    calls = subject.apart(lambda program: _eager({"folder": folder}, program), may_die=True).get("eager", [])
    return [] if any("error" in call for call in calls) else list(calls)


def answer(request: Answer, subject: Subject, compiler: Compiler | None) -> Answer:
    action, variation = request["do"], request.get("variation", "")
    if action == "variations":
        return subject.apart(lambda program: {"variations": variations_of(program, request["count"], request["seed"])})
    if action == "observe_eager":
        return subject.apart(lambda program: _eager(request, program), variation)
    if action == "observe_float64":
        return subject.apart(lambda program: _float64(request, program), variation, may_die=True)
    assert compiler is not None
    if action == "first_divergence":
        return subject.apart(lambda program: {"divergence": divergence_in(program, compiler)}, variation, may_die=True)
    assert action == "observe_target"

    def observe(program: Program) -> Answer:
        trial = run_on_target(request, program, compiler)
        return {**compiler.answer(trial), "choices": compiler.other_tunings()}

    found = subject.apart(observe, variation, request["may_die"])
    for choice in found.get("choices", []):
        with compiler.tuning.choosing(choice):
            other = subject.apart(observe, variation, request["may_die"])
        found["other_tunings"] += [other["target"]] if "target" in other else []
    return found
