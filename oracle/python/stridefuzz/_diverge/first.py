"""Finds the first operator of a graph whose inputs agree with eager, and whose result does not.

The graph is compiled once more, with every value as an output, or with a probe on each for its gradient. Eager then
runs it node by node, and goes on after each from the compiled value, so that no error is passed on.
"""

from __future__ import annotations

import operator
from typing import Any, Callable, NamedTuple

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from .._observe.graph_copy import copy_of
from .._observe.measure import is_strided, version_of
from .._observe.state_observer import generators_digest
from .._program.program import tensors_in
from .._program.state import is_wrapper
from .graph_call import GraphCall, gradients_of, leaves_behind
from .outcome import error_of, rounding_of

TIMES_ROUNDING = 4
Backend = Callable[..., Any]


class Suspect(NamedTuple):
    nodes: list[Node]  # In a backward, all that use the value whose gradient is wrong.
    focus: dict[int, int]  # For each size of that value, the place along it of the worst element.


def _is_plain(value: Any) -> bool:
    return isinstance(value, Tensor) and is_strided(value) and not is_wrapper(value) and not value.is_meta


class _Survey(torch.fx.Interpreter):  # type: ignore[misc]
    """Which nodes make a tensor of their own or write one, and which of those stay as they are."""

    def __init__(self, module: GraphModule) -> None:
        super().__init__(module)
        self.made: dict[Node, tuple[Tensor, int]] = {}
        self.drawn: set[Node] = set()

    def run_node(self, node: Node) -> Any:
        read = tensors_in(self.fetch_args_kwargs_from_env(node))
        versions, generators = [version_of(tensor) for tensor in read], generators_digest()
        value = super().run_node(node)
        is_picked = node.target is operator.getitem and not isinstance(self.env[node.args[0]], Tensor)
        if (
            generators != generators_digest()
            or "empty" in str(node.target)
            or (is_picked and node.args[0] in self.drawn)
        ):
            self.drawn.add(node)
        if node.op.startswith("call_") and _is_plain(value):
            others = [t for t, version in zip(read, versions) if _is_plain(t) and version_of(t) == version]
            is_a_view = value._base is not None and all(value is not tensor for tensor in read)
            is_shared = any(t.untyped_storage()._cdata == value.untyped_storage()._cdata for t in others)
            if (is_picked and not is_a_view) or not is_shared:
                self.made[node] = (value, version_of(value))
        return value

    def stays(self, node: Node) -> bool:
        value, version = self.made[node]
        return version_of(value) == version and all(
            value is not self.made.get(used, (None,))[0] for used in node.all_input_nodes
        )


def _compiled(module: GraphModule, call: GraphCall, backend: Backend, more: list[Tensor]) -> Any:
    module.recompile()
    with call.again() as args:
        return backend(module, [*args, *more])


def _suspect_if_wrong(nodes: list[Node], right: Tensor, given: Tensor, rounding: float) -> list[Suspect]:
    error, place = error_of(right, given)
    if error <= TIMES_ROUNDING * max(rounding, rounding_of(right.dtype)):
        return []
    focus = {}
    for size in reversed(right.shape):
        place, focus[size] = divmod(place, size)
    return [Suspect(nodes, focus)]


def _surveyed(call: GraphCall) -> _Survey:
    survey = _Survey(call.module)
    with call.again() as args:
        survey.run(*args)
    return survey


def in_the_forward(call: GraphCall, backend: Backend, rounding: float) -> Suspect | None:
    survey = _surveyed(call)
    stays = {node: survey.stays(node) for node in survey.made}
    drawn = survey.drawn
    del survey
    module = copy_of(call.module)
    twins = dict(zip(call.module.graph.nodes, module.graph.nodes))
    shown = []
    for node, does_stay in stays.items():
        with module.graph.inserting_after(twins[node]):
            shown.append(twins[node] if does_stay else module.graph.call_method("clone", (twins[node],)))
    output = list(module.graph.nodes)[-1]
    output.args = ((*shown, *output.all_input_nodes),)
    compiled = _compiled(module, call, backend, [])
    with call.again() as args:
        values = dict(zip(stays, compiled(*args)))
    suspects: list[Suspect] = []

    class Following(torch.fx.Interpreter):  # type: ignore[misc]
        def run_node(self, node: Node) -> Any:
            value = super().run_node(node)
            if node in values and not suspects:
                given = values.pop(node).detach()
                suspects.extend([] if node in drawn else _suspect_if_wrong([node], value.detach(), given, rounding))
                if not suspects and given.shape == value.shape and 0 not in value.stride():
                    value.data.copy_(given)
            return value

    with call.again() as args:
        Following(call.module).run(*args)
    return suspects[0] if suspects else None


def _users_of(node: Node, made: Any) -> list[Node]:
    """Those that compute something, also through views."""
    users = [user for user in node.users if user.op != "output"]
    return [found for user in users for found in ([user] if user in made else [*_users_of(user, made), user])]


def in_the_backward(call: GraphCall, backend: Backend, rounding: float) -> Suspect | None:
    """The gradient of a zero that is subtracted from a value is minus that of the value."""
    survey = _surveyed(call)
    made = set(survey.made)
    probed = [node for node, (value, _) in survey.made.items() if value.requires_grad and survey.stays(node)]
    probes = [torch.zeros_like(survey.made[node][0]).requires_grad_() for node in probed]
    del survey
    module = copy_of(call.module)
    twins = dict(zip(call.module.graph.nodes, module.graph.nodes))
    first = next(node for node in module.graph.nodes if node.op != "placeholder")
    for node in probed:
        with module.graph.inserting_before(first):
            probe = module.graph.placeholder(f"probe_of_{node.name}")
        with module.graph.inserting_after(twins[node]):
            moved = module.graph.call_function(torch.subtract, (twins[node], probe))
        probe.meta, moved.meta = dict(node.meta), dict(node.meta)
        twins[node].replace_all_uses_with(moved, lambda user, moved=moved: user is not moved)
    compiled = _compiled(module, call, backend, probes)
    with call.again() as args:
        leaves = leaves_behind(args)
        gradients = gradients_of([compiled(*args, *probes), args], [*probes, *leaves])
    wanted = {node: -gradient for node, gradient in zip(probed, gradients)}
    suspects: list[Suspect] = []

    def follow(node: Node, gradient: Tensor) -> Tensor:
        suspects.extend(_suspect_if_wrong(_users_of(node, made), gradient, wanted[node], rounding))
        return wanted[node]

    class Following(torch.fx.Interpreter):  # type: ignore[misc]
        def run_node(self, node: Node) -> Any:
            value = super().run_node(node)
            if node in wanted:
                value.register_hook(lambda gradient: None if gradient is None else follow(node, gradient))
            return value

    with call.again() as args:
        leaves = leaves_behind(args)
        right = gradients_of([Following(call.module).run(*args), args], leaves)
        inputs = [(node, leaves_behind([arg])) for node, arg in zip(call.module.graph.nodes, args)]
    for leaf, ours, theirs in zip(leaves, right, gradients[len(probes) :]):
        users = [
            user for node, behind in inputs if any(leaf is one for one in behind) for user in _users_of(node, made)
        ]
        suspects += _suspect_if_wrong(users, ours, theirs, rounding) if _is_plain(ours) else []
    return next((suspect for suspect in suspects if suspect.nodes), None)
