"""Runs a failing program on the compiler in other ways. The harness judges each trial."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, ContextManager, NamedTuple

from .._compilers.compiler import Compiler
from .._observe.observe import Observation
from .._observe.places import Place
from .._program.program import Program
from .parts import Parts, Used
from .subjects import Answer, Subject

# The harness's word on a trial.
SAME, AGREED = "same", "agreed"
Judge = Callable[["list[Observation]"], str]
MOST_TRIALS = 8  # For one kind of part. Each is a compilation, and a reduced program seldom uses more.


class Outcome(NamedTuple):
    verdict: str
    calls: list[Observation]
    notes: Any


class Experiments:
    def __init__(self, compiler: Compiler, subject: Subject, judge: Judge) -> None:
        self.compiler = compiler
        self.subject = subject
        self.failing_calls: list[Observation] = []  # Of the latest trial that failed in the same way.
        self._judge = judge

    def verdict_on(self, calls: list[Observation]) -> str:
        verdict = self._judge(calls) if calls else ""  # An experiment may kill its process.
        if verdict == SAME:
            self.failing_calls = calls
        return verdict

    def run(
        self,
        backend: object,
        within: Callable[[], ContextManager[object]] = contextlib.nullcontext,
        notes: Callable[[], object] = lambda: None,
        with_caches: bool = True,
        **how: Any,
    ) -> Outcome:
        """The trial may be in another process, so all that it learns has to come back through `notes`, as JSON."""

        def task(program: Program) -> Answer:
            with self.compiler.using(backend, **how), within():
                return {"calls": self.subject.run(program, with_caches).calls, "notes": notes()}

        answer = self.subject.apart(task)
        calls = answer.get("calls", [])
        return Outcome(self.verdict_on(calls), calls, answer.get("notes"))

    def used(self, parts: Parts, backend: object) -> Used:
        if not parts.needs.is_present():
            return {}
        used: Used = {}
        outcome = self.run(backend, lambda: parts.watching(used, ""), lambda: used)
        found = outcome.notes if outcome.verdict == SAME else {}
        return {name: [Place(*place) for place in places] for name, places in found.items()}

    def is_cured_without(self, parts: Parts, name: str, backend: object) -> bool:
        return self.run(backend, lambda: parts.watching({}, name), fullgraph=False).verdict == AGREED

    def culprit(self, parts: Parts, backend: object) -> tuple[str, list[Place]]:
        """The last part without which it agrees, and its places. Leaving out an earlier one may only hide that one."""
        used = self.used(parts, backend)
        for name in list(reversed(used))[:MOST_TRIALS]:
            if self.is_cured_without(parts, name, backend):
                return name, used[name]
        return "", []
