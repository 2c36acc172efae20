"""Observes a user's program, with all of its state.

The tensors of the state before a call count as its inputs. Those that it has bound to a path, and every `.grad`,
count as outputs. So the checks on values, aliasing and gradients apply to them as they are. Plain values go along
under their paths.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import random
import sys
import zlib
from typing import Any, Callable, ContextManager, Iterator

import torch
from torch import Tensor

from .._program.program import Arguments, Program
from .._program.state import State, is_array, is_wrapper
from .after import nodes_behind
from .errors import describe
from .measure import Read, dtype_name, element_bytes, has_history, is_readable, is_strided
from .observe import Leaves, Observation, Observer

LARGEST_INLINE = 1024
MOST_YIELDED = 1000
COMPARABLE = {"bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"}
COMPARABLE |= {"complex64", "complex128"}


def packed(data: bytes, folder: str) -> dict[str, Any]:
    """Most weights are seen many times and never change, so large contents go into a file named after them."""
    if len(data) <= LARGEST_INLINE:
        return {"hex": data.hex()}
    file = os.path.join(folder, hashlib.sha256(data).hexdigest())
    if not os.path.exists(file):
        with open(file + ".draft", "wb") as draft:
            draft.write(data)
        os.rename(file + ".draft", file)
    return {"file": file}


def reading_into(folder: str) -> Read:
    return lambda tensor: {"dtype": dtype_name(tensor), **packed(element_bytes(tensor), folder)}


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


def generators_digest() -> int:
    states = [torch.get_rng_state(), *(torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [])]
    return zlib.crc32(b"".join(element_bytes(state) for state in states))


def roots_of(program: Program, args: Arguments) -> list[tuple[str, object]]:
    roots = [*program.named(args), ("self" if isinstance(program.fn, torch.nn.Module) else "fn", program.fn)]
    roots += [] if program.caller is None else [("CALLER", program.caller)]
    return roots + [(path, getattr(owner, name, None)) for path, owner, name in program.package_state]


def _results_of(returned: object) -> list[tuple[str, object]]:
    if isinstance(returned, (tuple, list)) and not hasattr(returned, "_fields"):
        return [("the number of outputs", len(returned)), *((f"output {i}", item) for i, item in enumerate(returned))]
    return [("output 0" if isinstance(returned, Tensor) else "output", returned)]


class _Reseeding:
    """Stands for a function or a module, and runs each call of it in a context."""

    def __init__(self, fn: Any, context: Callable[[], ContextManager[object]]) -> None:
        vars(self).update(_fn=fn, _context=context)

    def __call__(self, *args: object, **keywords: object) -> object:
        with self._context():
            return self._fn(*args, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fn, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._fn, name, value)


class StateObserver(Observer):
    def __init__(self, program: Program, fn: Callable[..., object], read: Read, seed: int = 0) -> None:
        super().__init__(program, fn if program.caller is None else _Reseeding(fn, self._drawing_alike), read)
        self._draws: list[int] = []  # The generators' state as each call of `fn` by a CALLER returns.
        self._seed = seed
        self._before = State()
        self._after = State()
        self._omissions: set[tuple[str, str]] = set()  # Each is a subject, and the name of a reason.
        self._yielding: list[Iterator[object]] = []
        self._generators_on_entry = 0
        self._generators_on_return = 0
        self._spent: set[Any] = set()  # Nodes whose saved tensors our own backward has freed.

    @contextlib.contextmanager
    def _drawing_alike(self) -> Iterator[None]:
        """A CALLER may run a backward, in which a compiler may draw for a dead copy of a dropout."""
        if self._draws:
            seed_all(self._seed * 100_003 + len(self._draws))
        yield
        self._draws.append(generators_digest())

    def _measurable(self, value: Any, path: str = "") -> Tensor:
        """The tensor itself if it is a plain one, and otherwise a plain copy of its elements."""
        if is_array(value):
            return self._measurable(torch.from_numpy(sys.modules["numpy"].array(value, order="C")))
        if is_wrapper(value):
            inner = [self._measurable(tensor).flatten() for tensor in State().add([("", value)]).tensors.values()]
            return torch.cat(inner) if inner else torch.empty(0)
        if value.is_meta:
            return torch.tensor(value.shape)
        if is_strided(value) and dtype_name(value) in COMPARABLE:
            return value
        if path and value.requires_grad:
            self._omissions.add((f"{path}.grad", "unreached-gradient"))
        if value.is_nested:
            return torch.cat([part.detach().flatten() for part in value.unbind()])
        if value.is_quantized:
            return value.dequantize()
        if value.layout != torch.strided:
            return value.detach().to_dense()
        return value.detach().to(torch.complex64 if value.is_complex() else torch.float64)

    def _choose(self, key: str, state: dict[str, Any], paths: list[str]) -> list[str]:
        """Eager's choice. A path that is missing here shows among the plain values."""
        return [path for path in self.plan.setdefault(key, paths) if path in state]

    def find_inputs(self, args: Arguments) -> list[Tensor]:
        self._omissions = set()
        self._draws = []
        self._before = state = State().add(roots_of(self.program, args))
        labels = {name: f"input {place} ({name})" for place, (name, _) in enumerate(self.program.named(args))}
        distinct = [
            path
            for path, tensor in state.tensors.items()
            if not is_array(tensor) and (path in labels or state.objects[id(tensor)][0] == path)
        ]
        paths = self._choose("inputs", state.tensors, distinct)
        self.names = [labels.get(path, path) for path in paths]
        self._seed += 1
        seed_all(self._seed)
        self._generators_on_entry = generators_digest()
        return [self._measurable(state.tensors[path], path) for path in paths]

    def find_leaves(self, arguments: list[Tensor]) -> Leaves:
        wrappers = self._before.wrappers
        paths = self._choose("wrapped_leaves", wrappers, list(wrappers))
        return super().find_leaves(arguments) + [(path, wrappers[path]) for path in paths]

    def find_outputs(self, args: Arguments, arguments: list[Tensor], returned: object) -> list[Tensor]:
        self._generators_on_return = generators_digest()
        before = self._before.tensors
        self._after = state = State().add(roots_of(self.program, args))
        held = set(state.iterators)
        state.add(_results_of(returned))
        self._yielding = [iterator for path, iterator in state.iterators.items() if path not in held]
        self._omissions |= {(path, "unobservable") for path in state.unobserved | held}

        found = {**state.tensors, **state.gradients}
        bound = [path for path, tensor in found.items() if tensor is not before.get(path) or is_array(tensor)]
        paths = self._choose("outputs", found, bound)
        # An input stands for its path, unless eager has bound that anew.
        for place, path in enumerate(self._choose("inputs", before, [])):
            if path in found and path not in self.plan["outputs"]:
                arguments[place] = self._measurable(found[path])
        self.names += paths
        for path, gradient in state.gradients.items():
            if self._measurable(gradient).any():  # A compiler may give zeros for None.
                state.values[path] = "a gradient"
        outputs = [self._measurable(found[path], path) for path in paths]
        # Whether gradients share memory depends on who else holds them.
        return [self.copy_of(tensor) if path in state.gradients else tensor for path, tensor in zip(paths, outputs)]

    def copy_of(self, tensor: Tensor) -> Tensor:
        with self.running():
            return tensor.detach().clone(memory_format=torch.contiguous_format)

    def measure_all(self, values: list[Any]) -> list[Any]:
        return super().measure_all([self._measurable(v) if isinstance(v, Tensor) else v for v in values])

    def read_gradients(self, leaves: Leaves) -> list[Any]:
        return [[name, None if leaf.grad is None else self.read(self._measurable(leaf.grad))] for name, leaf in leaves]

    def _drain_iterators(self) -> list[Any]:
        """Only now, since a generator may write to what has just been measured."""
        with self.running():
            items = [list(itertools.islice(iterator, MOST_YIELDED)) for iterator in self._yielding]
        if any(len(yielded) == MOST_YIELDED for yielded in items):
            self._omissions.add((f"what an iterator yields after {MOST_YIELDED} items", "unobservable"))
        state = State().add((f"what iterator {place} yields", yielded) for place, yielded in enumerate(items))
        self._after.values.update(state.values)
        return self.measure_all(list(state.tensors.values()))

    def differentiate(self, places: list[Tensor | None], leaves: Leaves) -> Observation:
        observation = {"yielded": self._drain_iterators()}
        wrappers = self._after.wrappers
        places = places + [wrappers[path] for path in self._choose("wrapped_roots", wrappers, list(wrappers))]
        is_eager = "roots" not in self.plan
        if is_eager:
            self._choose_roots(places, leaves)
        try:
            with _without_gradients(leaves):
                return {**observation, **super().differentiate(places, leaves)}
        except RuntimeError as error:
            if not is_eager or self.program.has_after:
                raise
            self.plan["roots"] = []
            if "a second time" in str(error):  # The program has run its own, and `.grad` has the result.
                return observation
            self._omissions.add(("the gradients", "no-backward"))
            return {**observation, "backward_error": describe(error)}

    def _choose_roots(self, places: list[Tensor | None], leaves: Leaves) -> None:
        roots = {place: t for place, t in enumerate(places) if t is not None and has_history(t)}
        if roots and not all(is_readable(t) for t in places if t is not None and not is_wrapper(t)):
            # The program has freed a storage, as FSDP does, and eager's backward would read it unchecked.
            self._omissions.add(("the gradients", "no-backward"))
            roots = {}
        if self._spent:
            fresh = {place: t for place, t in roots.items() if self._spent.isdisjoint(nodes_behind([t]))}
            if len(fresh) < len(roots):
                self._omissions.add(("the history of an earlier call", "unreached-gradient"))
            roots = fresh
        self.plan["roots"] = list(roots)
        nodes = list(nodes_behind(roots.values()))
        self._spent.update(node for node in nodes if not hasattr(node, "variable"))
        known = {leaf._cdata for _, leaf in leaves} | {t._cdata for t in places if t is not None}
        if any(node.variable._cdata not in known for node in nodes if hasattr(node, "variable")):
            self._omissions.add(("a leaf that no path leads to", "unreached-gradient"))

    def finish(self, places: list[Tensor | None], observation: Observation) -> None:
        """It leaves the version counters alone, since the next call may need them."""
        now = generators_digest()
        states = self._draws or [self._generators_on_return]
        # A backward that draws where eager's does not, as for a dead copy of a dropout, excuses nothing.
        if self.plan.setdefault("draws_later", now != states[-1]):
            states = [*states, now]
        if not all(name.startswith(("input ", "output")) for name in self.names):
            observation["after_only_wrote"] = False  # With state, a second run without `after` is another run.
        observation.update(
            names=self.names,
            state=self._after.values,
            omissions=sorted(self._omissions),
            draws=0 if states == [self._generators_on_entry] else zlib.crc32(repr(states).encode()),
        )


@contextlib.contextmanager
def _without_gradients(leaves: Leaves) -> Iterator[None]:
    """Our own backward must not reach the program's next optimizer step."""
    kept = [(leaf, leaf.grad) for _, leaf in leaves if leaf.requires_grad]
    for leaf, _ in kept:
        leaf.grad = None
    try:
        yield
    finally:
        for leaf, gradient in kept:
            leaf.grad = gradient if gradient is None or gradient.shape == leaf.shape else None
