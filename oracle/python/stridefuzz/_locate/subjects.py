"""What the locator experiments on: a case, or a user's program."""

from __future__ import annotations

from typing import Any, Callable, Dict, NamedTuple

from .._compilers.compiler import Compiler, Trial
from .._observe.observe import Observation
from .._program.program import Program

Answer = Dict[str, Any]  # It can be written as JSON.


class Subject(NamedTuple):
    source: str
    calls: int
    apart: Callable[[Callable[[Program], Answer]], Answer]  # Runs a task on the program in its first state.
    run: Callable[[Program, bool], Trial]  # On the compiler as it is set up. False keeps the graph caches off.
    is_a_case: bool = False  # Then it makes its state anew for each run, so one compilation serves many runs.


def case_as_a_subject(compiler: Compiler, case: Program, eager: list[Observation]) -> Subject:
    return Subject(case.source, len(eager), lambda task: task(case), lambda *_: compiler.run(case, eager), True)
