"""Observes each call of a program, as oracle/observe/observe.cpp and gradients.cpp do for a case."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, ContextManager

import torch
from torch import Tensor

from .after import AfterEffects, nodes_behind
from .errors import circumstances_of, describe
from .measure import Snapshot, elements_of, has_history, measure, number_counters
from .program import Program, leaves_of, results_in, tensors_in


def _named_leaves(arguments: list[Tensor]) -> list[tuple[str, Tensor]]:
    if not any(tensor.requires_grad for tensor in arguments):
        return []
    found = [(f"input {i}", tensor) for i, tensor in enumerate(arguments)]
    for i, tensor in enumerate(arguments):
        root = tensor if tensor._base is None else tensor._base
        found.append((f"the base of input {i}", root))
        found += [
            (f"a leaf behind input {i}", node.variable) for node in nodes_behind([root]) if hasattr(node, "variable")
        ]
    distinct: dict[int, tuple[str, Tensor]] = {}
    for name, leaf in found:
        distinct.setdefault(leaf._cdata, (name, leaf))
    return list(distinct.values())


def _gradients(leaves: list[tuple[str, Tensor]]) -> list[Any]:
    return [[name, None if leaf.grad is None else elements_of(leaf.grad)] for name, leaf in leaves]


def _backward(places: list[Tensor | None], roots: list[int]) -> None:
    tensors = []
    tangents = []
    for place in roots:
        root = places[place]
        if root is not None and has_history(root):
            tensors.append(root)
            tangents.append(((torch.arange(root.numel()) + place) % 5 + 1).view(root.shape).to(root.device, root.dtype))
    if tensors:
        torch.autograd.backward(tensors, tangents)


def observe_call(
    program: Program,
    fn: Callable[..., object],
    args: tuple[Any, ...],
    *,
    roots: list[int] | None = None,
    with_after: bool = True,
    around_backward: Callable[[], ContextManager[object]] = contextlib.nullcontext,
) -> dict[str, Any]:
    """Eager chooses the `roots` of the backward for both sides."""
    arguments = tensors_in(args)
    snapshot = Snapshot(arguments)
    leaves = _named_leaves(arguments)
    try:
        returned = fn(*args)
    except Exception as error:
        return {"error": describe(error), "where": program.where(error), **circumstances_of(error)}

    outputs = results_in(returned)
    places, observation = snapshot.measure(arguments + outputs)
    leaves += [(f"output {i}", output) for i, output in enumerate(outputs)]
    effects = AfterEffects([t for t in places if t is not None]) if program.has_after and with_after else None
    try:
        with around_backward():
            if effects is not None:
                with effects.watching():
                    extras = program.after(args, returned)
                listed = [] if extras is None else leaves_of(extras)
                observation["extras"] = [measure(next(iter(results_in(extra)), None)) for extra in listed]
                observation["gradients_by_after"] = _gradients(leaves)
            if roots is None:
                candidates = places[: 2 * len(arguments) + len(outputs)]
                roots = [place for place, t in enumerate(candidates) if t is not None and has_history(t)]
            observation["roots"] = roots
            _backward(places, [place for place in roots if place < len(places)])
        observation["gradients"] = _gradients(leaves)
        if roots or effects is not None:
            observation["at_end"] = [measure(tensor) for tensor in arguments + outputs]
    except Exception as error:
        observation.update(stopped=describe(error), **circumstances_of(error))
        if effects is not None:
            observation.update(after_wrote=effects.has_written, after_freed=effects.has_freed)
    number_counters(places, observation["tensors"])
    return observation


def eager_run(program: Program) -> list[dict[str, Any]]:
    """Where `after` stops the backward, the gradients without `after` come along."""
    run = [observe_call(program, program.fn, args) for args in program.calls()]
    if program.has_after and any("stopped" in call for call in run):
        for call, args in zip(run, program.calls()):
            if "stopped" in call:
                call["undisturbed"] = observe_call(program, program.fn, args, with_after=False)
    return run
