"""Observes each call of a program, as oracle/observe/observe.cpp and gradients.cpp do for a case."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, ContextManager, Dict, List, Tuple

import torch
from torch import Tensor

from .._program.program import Arguments, Program, leaves_of, results_in, tensors_in
from .._program.state import is_distributed
from .after import AfterEffects, nodes_behind
from .errors import describe, details_of
from .measure import Read, Snapshot, elements_of, has_history, measure, number_counters

Leaves = List[Tuple[str, Tensor]]
Observation = Dict[str, Any]


def tangent_for(root: Tensor, place: int) -> Tensor:
    pattern = ((torch.arange(root.numel()) + place) % 5 + 1).view(root.shape).to(root.device, root.dtype)
    return pattern if type(root) is Tensor else torch.ones_like(root) * pattern


class Observer:
    """One side of one program. This one sees arguments and results, which is all that a case has.

    Eager goes first, and leaves a `plan` of each call. The other side follows it, so that both measure the same.
    """

    def __init__(self, program: Program, fn: Callable[..., object], read: Read = elements_of) -> None:
        self.program = program
        self.fn = fn
        self.read = read
        self.around_backward: Callable[[], ContextManager[object]] = contextlib.nullcontext
        self.plan: dict[str, Any] = {}
        self.names: list[str] = []  # Of the present call's inputs, and then of its outputs.

    def observe(
        self, number: int, args: Arguments, plan: dict[str, Any] | None = None, with_after: bool = True
    ) -> Observation:
        self.plan = dict(plan or {})
        arguments = self.find_inputs(args)
        snapshot = Snapshot(arguments, self.read)
        leaves = self.find_leaves(arguments)
        try:
            with self.running(), self.program.context(number):
                returned = self.program.call(self.fn, args)
        except Exception as error:
            return {"error": describe(error), "where": self.program.where(error), **details_of(error)}

        outputs = self.find_outputs(args, arguments, returned)
        places, observation = snapshot.measure(arguments + outputs)
        leaves += zip(self.names[len(arguments) :], outputs)
        effects = AfterEffects([t for t in places if t is not None]) if self.program.has_after and with_after else None
        try:
            with self.around_backward():
                if effects is not None:
                    with effects.watching(), self.running():
                        extras = self.program.after(args, returned)
                    observation["extras"] = self.measure_all([] if extras is None else leaves_of(extras))
                    observation["gradients_by_after"] = self.read_gradients(leaves)
                observation.update(self.differentiate(places[: 2 * len(arguments) + len(outputs)], leaves))
            if self.plan["roots"] or effects is not None or observation.get("yielded"):
                observation["at_end"] = [measure(tensor, self.read) for tensor in arguments + outputs]
        except Exception as error:
            observation.update(stopped=describe(error), where=self.program.where(error), **details_of(error))
            if effects is not None:
                observation.update(after_wrote=effects.has_written, after_freed=effects.has_freed)
                observation["after_only_wrote"] = effects.has_only_written
        self.finish(places, observation)
        return {**observation, "plan": self.plan}

    def running(self) -> ContextManager[object]:
        """Around the program's own work, as opposed to measuring."""
        return contextlib.nullcontext()

    def find_inputs(self, args: Arguments) -> list[Tensor]:
        arguments = tensors_in(args)
        self.names = [f"input {place}" for place in range(len(arguments))]
        return arguments

    def find_outputs(self, args: Arguments, arguments: list[Tensor], returned: object) -> list[Tensor]:
        outputs = results_in(returned)
        self.names += [f"output {place}" for place in range(len(outputs))]
        return outputs

    def find_leaves(self, arguments: list[Tensor]) -> Leaves:
        if not any(tensor.requires_grad for tensor in arguments):
            return []
        found = list(zip(self.names, arguments))
        for name, tensor in zip(self.names, arguments):
            root = tensor if tensor._base is None else tensor._base
            found.append((f"the base of {name}", root))
            found += [(f"a leaf behind {name}", n.variable) for n in nodes_behind([root]) if hasattr(n, "variable")]
        distinct: dict[int, tuple[str, Tensor]] = {}
        for name, leaf in found:
            distinct.setdefault(leaf._cdata, (name, leaf))
        return list(distinct.values())

    def measure_all(self, values: list[Any]) -> list[Any]:
        return [measure(next(iter(results_in(value)), None), self.read) for value in values]

    def read_gradients(self, leaves: Leaves) -> list[Any]:
        return [[name, None if leaf.grad is None else self.read(leaf.grad)] for name, leaf in leaves]

    def differentiate(self, places: list[Tensor | None], leaves: Leaves) -> Observation:
        """One backward from all that has a history in eager."""
        with_history = {place: t for place, t in enumerate(places) if t is not None and has_history(t)}
        roots = [place for place in self.plan.setdefault("roots", list(with_history)) if place in with_history]
        if roots:
            ends = [t.to_local() if is_distributed(t) else t for t in map(with_history.__getitem__, roots)]
            tangents = [tangent_for(end, place) for end, place in zip(ends, roots)]
            with self.running():
                torch.autograd.backward(ends, tangents)
        return {"gradients": self.read_gradients(leaves)}

    def finish(self, places: list[Tensor | None], observation: Observation) -> None:
        number_counters(places, observation["tensors"])
        for tensor in places:  # A later call may keep it, and has only its own gradients.
            if tensor is not None and has_history(tensor) is False:
                tensor.grad = None

    def run(self, plans: list[dict[str, Any]] | None = None) -> list[Observation]:
        """All calls, in eager. Where `after` stops the backward, the gradients without `after` come along."""
        run = [self.observe(n, args, plans[n] if plans else None) for n, args in enumerate(self.program.calls())]
        if self.program.has_after and any("stopped" in call for call in run):
            for number, (call, args) in enumerate(zip(run, self.program.calls())):
                if "stopped" in call:
                    call["undisturbed"] = self.observe(number, args, with_after=False)
        return run


def eager_run(program: Program) -> list[Observation]:
    return Observer(program, program.fn).run()
