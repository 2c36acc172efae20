"""The first divergence of a Python program that is known to fail."""

from __future__ import annotations

import contextlib
import itertools
import tempfile
import time
from typing import Any, Callable

from .._compilers.compiler import Compiler
from .._observe.graph_copy import copy_of
from .._observe.state_observer import seed_all
from .._program.program import Program
from .._torch_internals import DYNAMO, WATCHING
from .backends import backend_behind
from .diagnosis import Diagnosis, Divergence
from .graph_call import GraphCall, coarsest_rounding
from .outcome import differences

MOST_CALLS = 12  # Of one graph.


def divergence_in(program: Program, compiler: Compiler) -> Divergence | None:
    """Of the first call of a graph whose values or gradients are not eager's."""
    found: list[tuple[Any, ...]] = []

    def watching(call_backend: Callable[..., Any], output_graph: Any, module: Any, *more: object) -> object:
        reference, begun = copy_of(module), time.monotonic()
        compiled = call_backend(output_graph, module, *more)
        backend, seconds, calls = backend_behind(output_graph.compiler_fn), time.monotonic() - begun, itertools.count()

        def run(*args: object) -> object:
            with contextlib.suppress(Exception):  # The graph cannot run in eager.
                call = GraphCall(reference, args) if not found and next(calls) < MOST_CALLS else None
                for kind in ("values", "gradients")[: 1 + call.has_gradients] if call else ():
                    eager, target = (call.outcome_of(side, kind == "gradients") for side in (reference, compiled))  # type: ignore[union-attr]
                    if not found and any(one.error for one in differences(eager, target, coarsest_rounding(reference))):
                        found.append((call, backend, kind, seconds))
            return compiled(*args)

        return run

    if not WATCHING.is_present():
        return None
    DYNAMO.reset()
    compiler.settings.draws = True
    compiler.settings.apply()
    with DYNAMO.wrap("call_user_compiler", watching), contextlib.suppress(Exception):
        compiled = compiler.compile(program)
        for number, args in enumerate(program.calls()):
            seed_all(number + 1)
            with program.context(number):
                found or program.call(compiled, args)
    if not found:
        return None
    call, backend, kind, seconds = found[0]
    with tempfile.TemporaryDirectory() as folder:
        divergence = Diagnosis(call, backend, kind, folder).divergence(seconds)
    return {**divergence, "program": "", "script": "", "inputs": ""} if divergence["inputs"] else divergence
