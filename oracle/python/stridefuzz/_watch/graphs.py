"""Checks the calls of one compiled graph.

The real call is what is compared, with eager on copies of its arguments. Gradients take a second compiled run, on
copies too. That waits until the program has run its own backward, so that it compiles nothing new.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, Sequence

import torch
from torch import Tensor
from torch.fx import GraphModule

from .._diverge.backends import Backend
from .._diverge.graph_call import Entry, GraphCall, coarsest_rounding, held_by
from .._diverge.outcome import Difference, Outcome, differences
from .._observe.measure import is_strided
from .._observe.state_observer import StateObserver, generators_digest, reading_into, seed_all
from .._program.program import BadProgram, Program
from .._program.state import is_wrapper
from .._worker import sides
from .._worker.in_process import GivenCalls, ask_the_judge
from .collectives import local_collectives
from .ledger import RANDOM, Schedule, Tally
from .sandbox import Sandbox, Unwatchable

SMALL = 100_000  # Elements of all arguments.
PLAIN_ARGUMENTS = (Tensor, int, float, bool, type(None))
PLAIN_TENSORS = (Tensor, torch.nn.Parameter)
OWN_MODULES = ("torch", "_operator", "operator", "builtins", "math", "functorch")
OWN_OPERATORS = ("aten", "prims", "_c10d_functional", "_c10d_functional_autograd", "profiler", "inductor", "_dtensor")
HAVE_EFFECTS = ("print", "torchbind", "c10d.", "symm_mem.")
TIMES_THE_PASSED_ERROR = 4
OTHER_SEED = 1


def _kind_of_call(args: Sequence[Any]) -> object:
    """What guards often leave open: which arguments share memory, and how the others lie."""
    firsts: dict[int, int] = {}
    kind: list[object] = []
    for place, arg in enumerate(args):
        if isinstance(arg, Tensor) and not is_wrapper(arg) and is_strided(arg):
            first = firsts.setdefault(arg.untyped_storage()._cdata, place)
            if first != place:
                kind.append((place, first, arg.storage_offset(), args[first].storage_offset(), arg.stride()))
            elif type(arg) is Tensor:
                kind.append((place, arg.is_contiguous(), min(arg.storage_offset(), 1), min(arg.numel(), 2)))
    return tuple(kind)


def _targets_of(module: GraphModule) -> Iterator[Any]:
    for part in module.modules():
        nodes = part.graph.nodes if isinstance(part, GraphModule) else ()
        yield from (node.target for node in nodes if node.op == "call_function")


def _is_foreign(target: Any) -> bool:
    """A custom operator, or a function that the program has allowed into the graph."""
    if str(getattr(target, "__module__", "")).startswith("torch.") and hasattr(target, "overloads") | hasattr(
        target, "tags"
    ):
        return str(target).partition(".")[0] not in OWN_OPERATORS
    return str(getattr(target, "__module__", None) or "torch").partition(".")[0] not in OWN_MODULES


class Failure:
    def __init__(self, graph: WatchedGraph, call: GraphCall, record: dict[str, Any]) -> None:
        self.graph = graph
        self.call = call
        self.record = record  # It is in the ledger already.

    @property
    def kind(self) -> str:
        """As a Diagnosis takes it."""
        return self.record["kind"] if self.record["kind"] in ("values", "gradients") else "relations"


class WatchedGraph:
    def __init__(self, reference: GraphModule, compiled: Callable[..., Any], backend: Backend, seconds: float) -> None:
        self.reference = reference
        self.compiled = compiled
        self.backend = backend
        self.seconds_to_compile = seconds
        self.has_failed = False
        self._schedule = Schedule()
        self.rounding = coarsest_rounding(reference)
        self._excused: dict[str, float] = {}  # What the oracle has passed, so that it is not asked at every call.
        self._open: set[tuple[str, str]] = set()  # What that has left without a comparison.
        self._drawn: set[str] = (
            set()
        )  # The tensors that depend on random numbers which the backend draws in its own way.
        self._is_small: bool | None = None
        self._has_its_own_generator = backend.name == "inductor" and not backend.options.get("fallback_random")
        targets = list(_targets_of(reference))
        self._runs_foreign_code = any(map(_is_foreign, targets))
        self._effects = [str(target) for target in targets if any(word in str(target) for word in HAVE_EFFECTS)]

    @property
    def is_new(self) -> bool:
        return self._is_small is None

    def in_eager(self, args: Sequence[Any]) -> object:
        if self._effects or held_by(self.reference):
            raise Unwatchable("a function whose graph has effects outside its arguments")
        return self.reference(*args)

    def is_due(self, args: Sequence[Any]) -> bool:
        if self._is_small is None:
            self._is_small = sum(arg.numel() for arg in args if isinstance(arg, Tensor)) < SMALL
        return self._schedule.is_due(_kind_of_call(args), self._is_small) and not self.has_failed

    def prepare(self, args: Sequence[Any]) -> tuple[GraphCall, Entry, Any]:
        """Before the real call."""
        if self._effects:
            raise Unwatchable(f"a graph with effects outside its tensors, by {self._effects[0]}")
        for arg in (arg for arg in args if not isinstance(arg, PLAIN_ARGUMENTS)):
            raise Unwatchable(f"a graph that takes a {type(arg).__name__}")
        entry = Entry(args, held_by(self.reference))  # It waits for the collectives that fill them.
        return GraphCall(self.reference, args), entry, _generator_states()

    def _guarded(self, run: Callable[..., Any], *args: object) -> Any:
        if not self._runs_foreign_code:
            return run(*args)
        with Sandbox() as sandbox:
            return sandbox.run(run, *args)

    def _outcome_of(self, call: GraphCall, run: Any, states: Any, with_gradients: bool) -> tuple[Outcome, int]:
        """With the state in which it leaves the generators."""
        drawn = []

        def from_the_same_state(*args: object) -> object:
            seed_all(OTHER_SEED) if states is None else _set_generator_states(states)
            returned = run(*args)
            drawn.append(generators_digest())
            return returned

        return self._guarded(call.outcome_of, from_the_same_state, with_gradients), drawn[0]

    def check(
        self, tally: Tally, flags: list[str], call: GraphCall, states: Any, real: tuple[Outcome, int] | None
    ) -> Failure | None:
        """The real call's outcome, or else with None, its gradients."""
        with_gradients = real is None
        with local_collectives() as collectives:
            eager, drawn = self._outcome_of(call, self.reference, states, with_gradients)
            if collectives and self.backend.options.get("cpp_wrapper"):
                raise Unwatchable("a graph whose C++ wrapper calls collectives")
            target, drawn_by_target = (
                real if real and not collectives else self._outcome_of(call, self.compiled, states, with_gradients)
            )
            found = differences(eager, target, self.rounding, self._excused)
            if (drawn != drawn_by_target or self._has_its_own_generator) and any(
                one.error and one.subject not in self._drawn for one in found
            ):
                other = self._outcome_of(call, self.reference, None, with_gradients)[0]
                self._drawn |= {one.subject for one in differences(eager, other) if one.error}
            left_out = [one for one in found if one.subject in self._drawn]
            found = [one for one in found if one.subject not in self._drawn]
            compared = [tensor for path, tensor in eager.tensors.items() if path not in self._drawn]
            tally.count(compared if not found else [])
            for path in eager.unobserved:
                tally.omit(path, "unobservable")
            weights = _only_read(call, eager, found, with_gradients)
            del eager, target, compared
            failure = (
                self._ask_the_oracle(_Subject(call, self._guarded, with_gradients, weights), flags, found)
                if found
                else None
            )
        if left_out:
            tally.omit("the gradients" if with_gradients else "the results", RANDOM)
        for subject, reason in sorted(self._open):
            tally.omit(subject, reason)
        tally.with_gradients += with_gradients
        tally.checked += not with_gradients
        self.has_failed = failure is not None
        tally.findings += [failure.record] if failure else []
        return failure

    def _ask_the_oracle(self, subject: _Subject, flags: list[str], found: list[Difference]) -> Failure | None:
        skipped = [] if subject.with_gradients else ["--skip-check=gradients"]
        (verdict,) = ask_the_judge([*flags, *skipped], functools.partial(subject.answer, self.compiled))
        if verdict["status"] == "failed":
            return Failure(self, subject.call, {**verdict["mismatches"][0], "target": "", "divergence": None})
        if verdict["status"] in ("invalid", "refused"):
            raise Unwatchable(f"a call that is {verdict['status']}: {verdict['reason']}")
        self._open |= {(one["subject"], one["reason"]) for one in verdict["omissions"] if one["open"]}
        self._excused.update({one.subject: TIMES_THE_PASSED_ERROR * one.error for one in found if one.error < 1})
        return None


def _only_read(call: GraphCall, eager: Outcome, found: list[Difference], with_gradients: bool) -> set[int]:
    """The places of large arguments that have no part in the difference. The oracle would read each many times."""
    if not found or any(not one.error for one in found):
        return set()
    storages = [
        arg.untyped_storage()._cdata if type(arg) in PLAIN_TENSORS and is_strided(arg) else None for arg in call.args
    ]
    return {
        place
        for place, (arg, storage) in enumerate(zip(call.args, storages))
        if storage is not None
        and storages.count(storage) == 1
        and arg.numel() >= SMALL
        and not (with_gradients and arg.requires_grad)
        and not eager.facts.get(f"whether the version of input[{place}] moves", True)
        and not any(f"input[{place}]" in one.subject for one in found)
        and torch.equal(arg, eager.tensors[f"input[{place}]"])
    }


def _generator_states() -> Any:
    return torch.get_rng_state(), torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []


def _set_generator_states(states: Any) -> None:
    torch.set_rng_state(states[0])
    if states[1]:
        torch.cuda.set_rng_state_all(states[1])


class _Subject:
    """A call of a graph, as the oracle takes a program."""

    def __init__(self, call: GraphCall, guarded: Callable[..., Any], with_gradients: bool, hidden: set[int]) -> None:
        """The arguments at the places in `hidden` are neither copied nor observed."""
        self.call = call
        self.with_gradients = with_gradients
        self._guarded = guarded
        self._hidden = hidden

    def _as_a_function(self, run: Callable[..., Any]) -> Callable[..., Any]:
        """The tensors that the graph holds are further arguments, so that they are observed."""
        return lambda *args: run(
            *(own if place in self._hidden else args[place] for place, own in enumerate(self.call.args))
        )

    def apart(
        self, task: Callable[[Program], sides.Answer], variation: str = "", may_die: bool = False
    ) -> sides.Answer:
        with self.call.again(without=self._hidden) as args:
            names = {"fn": self._as_a_function(self.call.module), "calls": lambda: [(*args, *self.call.held)]}
            try:
                return dict(self._guarded(task, GivenCalls(names, "the graph", "cpu")))
            except BadProgram as error:
                return {"bad_program": str(error)}

    def answer(self, compiled: Callable[..., Any], request: sides.Answer) -> sides.Answer:
        def observe(program: Program) -> sides.Answer:
            observer = StateObserver(program, self._as_a_function(compiled), reading_into(request["folder"]))
            call = observer.observe(0, program.calls()[0], {"roots": [], **request["eager"][0]["plan"]})
            nothing_else = {"other_tunings": [], "generated": [], "device_error": "", "graph_log": ""}
            return {"target": [{**call, "ran_compiled_code": True}], "breaks": 0, "changed_graphs": 0, **nothing_else}

        if request["do"] == "first_divergence":  # That waits until the program has ended.
            return {"divergence": None}
        if not self.with_gradients and request["do"] == "observe_eager":
            request.setdefault("plans", [{"roots": []}])
        return self.apart(observe) if request["do"] == "observe_target" else sides.answer(request, self, None)
