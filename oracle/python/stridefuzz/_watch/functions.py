"""Checks the calls of one compiled function as a whole, since no graph shows a missing guard or a lost side effect.

The real call runs first. Then the original runs in eager, on the state as it was before. If they differ, the compiled
function runs again with its graphs in eager. What remains then is neither rounding nor the backend's doing.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
import random
import sys
from typing import Any, Callable, ContextManager, Sequence

import torch
from torch import Tensor

from .._diverge.graph_call import Modes
from .._diverge.outcome import Difference, Outcome, differences
from .._observe.replicas import Contents, Replicas, generators_kept
from .._program.really_eager import really_eager
from .._program.state import State
from .._torch_internals import WATCHING
from .collectives import local_collectives
from .ledger import Schedule
from .sandbox import Sandbox, Unwatchable

SMALL = 100_000  # Elements of the state.
MOST_BYTES = 1 << 30  # It takes two copies.
ITEMS = "the items of"
MOST_ITEMS = 100  # Of an iterator that it returns.
HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
# Dynamo does not promise these.
BEST_EFFORTS = ("the first path of", "the strides and offset of output", "the first tensor with the base of")


def innermost(function: Any) -> Any:
    """The module behind a bound `__call__`, or the function behind Dynamo's wrappers."""
    function = inspect.unwrap(function, stop=lambda one: inspect.ismethod(one) or isinstance(one, torch.nn.Module))
    owner = getattr(function, "__self__", None)
    return owner if isinstance(owner, torch.nn.Module) and "call" in function.__name__ else function


class FunctionCall:
    def __init__(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        """It copies the state, so it comes before the call."""
        self._function = function
        self._given = (args, tuple(keywords.items()))
        self._state = State().add(self._roots(*self._given))
        for path in [*self._state.iterators, *self._state.unobserved]:
            raise Unwatchable(f"a function whose state has {path}, which cannot be copied")
        tensors = [value for value in self._state.tensors.values() if isinstance(value, Tensor)]
        self.elements = sum(tensor.numel() for tensor in tensors)
        if sum(tensor.numel() * tensor.element_size() for tensor in tensors) > MOST_BYTES:
            raise Unwatchable(f"a function with more than {MOST_BYTES >> 30} GB of state")
        replicas = Replicas()
        self._before = Contents(self._state).replaced(replicas)
        self._given_before = replicas.of(self._given)
        self._modes = Modes.now()
        numpy = sys.modules.get("numpy")
        self._generators = [(torch.set_rng_state, torch.get_rng_state()), (random.setstate, random.getstate())]
        self._generators += [(numpy.random.set_state, numpy.random.get_state())] if numpy else []
        if torch.cuda.is_initialized():
            self._generators += [(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())]

    def _roots(self, args: Sequence[Any], keywords: Sequence[tuple[str, Any]]) -> list[tuple[str, object]]:
        own = "self" if isinstance(self._function, torch.nn.Module) else "fn"
        return [*((f"args[{place}]", arg) for place, arg in enumerate(args)), *keywords, (own, self._function)]

    def real_outcome(self, returned: object) -> Outcome:
        return Outcome([*self._roots(*self._given), ("output", returned)])

    def outcome_of(self, run: Callable[..., object], within: ContextManager[object]) -> Outcome:
        after, replicas = Contents(self._state), Replicas()
        with contextlib.ExitStack() as stack:
            stack.callback(after.install)
            self._before.replaced(replicas).install()
            args, keywords = replicas.of(self._given_before)
            for context in (generators_kept(), self._modes.entered(), local_collectives(), within):
                stack.enter_context(context)
            for assign, state in self._generators:
                assign(state)
            sandbox = stack.enter_context(Sandbox(self._state))
            results = [("output", sandbox.run(run, *args, **dict(keywords)))]
            outcome = Outcome([*self._roots(args, keywords), *results])
            # The real call's iterators are the program's to consume, so one always leads to a second compiled run.
            items = [
                (f"{ITEMS} {path}", sandbox.run(list, itertools.islice(iterator, MOST_ITEMS)))
                for path, iterator in State().add(results).iterators.items()
            ]
            if items:
                later = Outcome([*self._roots(args, keywords), *results, *items])
                outcome.facts.update({subject: fact for subject, fact in later.facts.items() if ITEMS in subject})
                outcome.tensors.update({path: tensor for path, tensor in later.tensors.items() if ITEMS in path})
            return outcome


def _promised(found: list[Difference]) -> list[Difference]:
    return [one for one in found if not one.subject.startswith(BEST_EFFORTS)]


class WatchedFunction:
    def __init__(self, original: Any, compiled: Callable[..., object]) -> None:
        self.original = original
        self.compiled = compiled
        self.function = innermost(original)
        self.has_failed = False
        self.is_small = True
        self._schedule = Schedule()
        self._modules = list(self.function.modules()) if isinstance(self.function, torch.nn.Module) else []

    def is_due(self) -> bool:
        """By default no guard covers a module's hooks, so a change to them makes a call of a new kind."""
        hooks = sum(len(vars(module).get(kind, ())) for module in self._modules for kind in HOOKS)
        return self._schedule.is_due(hooks, self.is_small) and not self.has_failed

    def check(
        self, call: FunctionCall, real: Outcome, graphs_in_eager: ContextManager[list[float]], graphs: int
    ) -> Difference | None:
        """`graphs_in_eager` gives the rounding of each graph that runs within it. The real call ran `graphs`."""
        self.is_small = call.elements < SMALL
        eager = call.outcome_of(self.original, really_eager())
        if not _promised(differences(eager, real)):
            return None
        with graphs_in_eager as roundings:
            captured = call.outcome_of(self.compiled, WATCHING.set_stance("eager_on_recompile"))
        if len(roundings) < graphs:
            raise Unwatchable("a function whose guards do not accept copies of its state")
        found = _promised(differences(eager, captured, max(roundings, default=0.0)))
        if found:
            unsteady = {one.subject for one in differences(eager, call.outcome_of(self.original, really_eager()))}
            found = [one for one in found if one.subject not in unsteady]
        self.has_failed = bool(found)
        return found[0] if found else None
