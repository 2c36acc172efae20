"""One call of one of Dynamo's graphs, kept so that it can be run again, in eager or compiled, and leave no trace."""

from __future__ import annotations

import contextlib
import operator
from typing import Any, Callable, Container, Iterator, NamedTuple, Sequence

import torch
from torch import Tensor
from torch.fx import GraphModule

from .._observe.after import nodes_behind
from .._observe.measure import has_history, is_strided, version_of, whole_storage
from .._observe.observe import tangent_for
from .._observe.replicas import Replicas, generators_kept
from .._program.program import tensors_in
from .._program.state import State, is_distributed
from .outcome import Outcome, rounding_of

DEVICES = ("cpu", "cuda")
Run = Callable[..., Any]


class Modes(NamedTuple):
    """A graph may switch these, and leave them so."""

    has_grad: bool
    is_inference: bool
    autocasts: tuple[tuple[bool, torch.dtype], ...]  # For each of DEVICES.

    @staticmethod
    def now() -> Modes:
        autocasts = tuple((torch.is_autocast_enabled(device), torch.get_autocast_dtype(device)) for device in DEVICES)
        return Modes(torch.is_grad_enabled(), torch.is_inference_mode_enabled(), autocasts)

    def _set(self) -> None:
        torch.set_grad_enabled(self.has_grad)
        for device, (is_on, dtype) in zip(DEVICES, self.autocasts):
            torch.set_autocast_enabled(device, is_on)
            torch.set_autocast_dtype(device, dtype)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        outer, depth = Modes.now(), torch.autocast_increment_nesting()
        try:
            with torch.inference_mode(self.is_inference):
                self._set()
                yield
        finally:
            outer._set()
            while (left := torch.autocast_decrement_nesting()) >= depth:
                pass
            while left < depth - 1:
                left = torch.autocast_increment_nesting()
            if left == 0:
                torch.clear_autocast_cache()


def held_by(module: GraphModule) -> list[Tensor]:
    """A graph is not closed: that of an optimizer's step has the real weights."""
    values = [operator.attrgetter(node.target)(module) for node in module.graph.nodes if node.op == "get_attr"]
    values += [tensor for child in module.children() for tensor in (*child.parameters(), *child.buffers())]
    return list({id(value): value for value in values if isinstance(value, Tensor)}.values())


def coarsest_rounding(module: GraphModule) -> float:
    values = [node.meta.get("example_value") for node in module.graph.nodes]
    return max((rounding_of(tensor.dtype) for tensor in tensors_in(values)), default=0.0)


class Entry:
    """What a call's arguments were like before it."""

    def __init__(self, args: Sequence[Any], held: Sequence[Tensor]) -> None:
        self._roots = [("input", list(args)), ("held", list(held))]
        self._tensors = {
            path: t for path, t in State(is_of_a_graph=True).add(self._roots).tensors.items() if is_strided(t)
        }
        self._versions = {path: version_of(tensor) for path, tensor in self._tensors.items()}
        self._storages = {
            t.untyped_storage()._cdata: (path, t.untyped_storage(), t.dtype) for path, t in self._tensors.items()
        }

    def outcome(self, returned: object, gradients: Sequence[Tensor] = ()) -> Outcome:
        outputs = list(returned) if isinstance(returned, (tuple, list)) else [returned]
        outcome = Outcome([*self._roots, ("output", outputs), ("gradient", list(gradients))], is_of_a_graph=True)
        for path, tensor in self._tensors.items():
            outcome.facts[f"whether the version of {path} moves"] = version_of(tensor) != self._versions[path]
        for path, storage, dtype in self._storages.values():
            tensor = self._tensors[path]
            is_all_of_it = tensor.untyped_storage()._cdata == storage._cdata and tensor.nbytes == storage.nbytes()
            if not is_all_of_it and not tensor.is_meta and (rounding_of(dtype) or not dtype.is_floating_point):
                outcome.tensors[f"the storage of {path}"] = whole_storage(storage, dtype)
        for fact in [fact for fact in outcome.facts if " of gradient[" in fact and "sizes" not in fact]:
            del outcome.facts[fact]  # Whether gradients share memory depends on who else holds them.
        return outcome


def leaves_behind(args: Sequence[Any]) -> list[Tensor]:
    """A write through a view goes round the view's own node, so gradients are taken at the leaves."""
    tensors = [tensor for tensor in tensors_in(args) if tensor.requires_grad]
    found = [tensor for tensor in tensors if has_history(tensor) is False]
    found += [node.variable for node in nodes_behind(tensors) if hasattr(node, "variable")]
    return list({id(leaf): leaf for leaf in found}.values())


def gradients_of(results: Sequence[Any], leaves: Sequence[Tensor]) -> list[Tensor]:
    roots = [t.to_local() if is_distributed(t) else t for t in tensors_in(results) if has_history(t)]
    if not roots or not leaves:
        return []
    tangents = [tangent_for(root, place) for place, root in enumerate(roots)]
    # If this is the first backward and frees the graph, AOTAutograd compiles one that no caller can run twice.
    try:
        found = torch.autograd.grad(roots, leaves, tangents, retain_graph=True, allow_unused=True)
    except RuntimeError as error:
        if "donated buffers" not in str(error):
            raise
        found = torch.autograd.grad(roots, leaves, tangents, allow_unused=True)
    return [torch.zeros_like(leaf) if gradient is None else gradient for leaf, gradient in zip(leaves, found)]


class GraphCall:
    def __init__(self, module: GraphModule, args: Sequence[Any]) -> None:
        """It copies the arguments, so it comes before the call."""
        self.module = module
        self.modes = Modes.now()
        self.held = held_by(module)
        self.args: tuple[Any, ...] = Replicas(with_hooks=False).of(tuple(args))
        self._held_at_first = [tensor.detach().clone() for tensor in self.held]
        self.has_gradients = (
            self.modes.has_grad
            and any(tensor.requires_grad for tensor in tensors_in(self.args))
            and not any(tensor.requires_grad for tensor in self.held)
        )

    def _rewind(self, contents: Sequence[Tensor]) -> None:
        for tensor, content in zip(self.held, contents):
            if not torch.equal(tensor, content):
                tensor.data.copy_(content)

    @contextlib.contextmanager
    def again(self, without: Container[int] = ()) -> Iterator[tuple[Any, ...]]:
        """Gives new arguments, with None at the places in `without`.

        Compiled code has the held tensors built in, so those are rewound in place.
        """
        with generators_kept(), self.modes.entered():
            now = [tensor.detach().clone() for tensor in self.held]
            self._rewind(self._held_at_first)
            try:
                yield Replicas(with_hooks=False).of(
                    tuple(None if place in without else arg for place, arg in enumerate(self.args))
                )
            finally:
                self._rewind(now)

    def outcome_of(self, run: Run, with_gradients: bool = False) -> Outcome:
        with self.again() as args:
            entry, leaves = Entry(args, self.held), leaves_behind(args)
            returned = run(*args)
            outcome = entry.outcome(returned, gradients_of([returned, args], leaves) if with_gradients else ())
            outcome.tensors.update({path: t.clone() for path, t in outcome.tensors.items() if "held[" in path})
            return outcome
