"""`choose.py SEED [AREA...]` prints the mutants of each area, drawn at random from all that count.

It compares with eager by itself, and shares nothing with the oracle. Each trial runs in a fork. For the area `gpu`,
Triton and oracle/python must be on PYTHONPATH.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import gc
import importlib
import os
import pickle
import random
import signal
import sys
import tempfile
import warnings
from typing import Any, Callable

import mutation

MOST_WITNESSES = 3  # For one mutant.
MOST_IN_A_FUNCTION = 2
SECONDS_PER_TRIAL = 60

switched_on: set[int] = set()
reached: set[int] = set()


class Outcome(enum.Enum):
    AGREES = enum.auto()
    DIFFERS = enum.auto()
    RAISES = enum.auto()


def is_mutated(place: int) -> bool:
    reached.add(place)
    return place in switched_on


def observe(fn: Callable[..., object], args: tuple[Any, ...]) -> list[Any]:
    """Values, dtypes, shared storages and gradients, and all else as it prints."""
    import torch

    inputs = [arg for arg in args if isinstance(arg, torch.Tensor)]
    inputs += [tensor._base for tensor in inputs if tensor._base is not None]
    results, structure = torch.utils._pytree.tree_flatten(fn(*args))
    tensors = inputs + [leaf for leaf in results if isinstance(leaf, torch.Tensor)]
    storages = [tensor.untyped_storage().data_ptr() for tensor in tensors]
    seen: list[Any] = [(t.dtype, t.requires_grad, storages.index(s)) for t, s in zip(tensors, storages)]
    seen += [structure, *(one for one in (*results, *args) if not isinstance(one, torch.Tensor) and not callable(one))]
    roots = [tensor for tensor in tensors if tensor.grad_fn is not None]
    if roots:
        weights = [(torch.arange(t.numel()) % 3 + place + 1).view(t.shape).to(t) for place, t in enumerate(roots)]
        torch.autograd.backward(roots, weights)
    grads = [torch.zeros_like(t) if t.grad is None else t.grad for t in inputs if t.is_leaf]
    return [repr(seen), [tensor.detach().clone() for tensor in tensors + grads]]


def observe_calls(program: Any, fn: Callable[..., object]) -> list[Any]:
    observed = []
    for args in program.calls():
        observed.append(observe(fn, args))
        program.change(*args)
    return observed


def compare(program: Any, backend: str, expected: list[Any]) -> Outcome:
    import torch

    try:
        with importlib.import_module("torch._inductor.config").patch(dict(program.settings)):
            observed = observe_calls(program, torch.compile(program.fn, backend=backend))
    except RuntimeError as error:
        if not hasattr(error, "kernel_fault"):  # A real GPU would go on in silence.
            raise
        return Outcome.DIFFERS
    for (facts, tensors), (right_facts, right_tensors) in zip(observed, expected):
        pairs = zip(tensors, right_tensors)
        if facts != right_facts or not all(t.shape == r.shape and t.allclose(r, 1e-3, 1e-3, True) for t, r in pairs):
            return Outcome.DIFFERS
    return Outcome.AGREES


def trial(program: Any, backend: str, expected: list[Any], place: int | None = None) -> tuple[Outcome, set[int]]:
    with tempfile.TemporaryFile() as file:
        if os.fork() == 0:
            try:
                signal.alarm(SECONDS_PER_TRIAL)
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                reached.clear()
                switched_on.update([] if place is None else [place])
                pickle.dump((compare(program, backend, expected), reached), file)
                file.flush()
            finally:
                os._exit(0)
        os.wait()
        file.seek(0)
        result = file.read()
    outcome: tuple[Outcome, set[int]] = pickle.loads(result) if result else (Outcome.RAISES, set())
    return outcome


class Chooser:
    """For one backend. A witness that stock PyTorch gets wrong is left out."""

    def __init__(self, area: mutation.Area) -> None:
        self.backend = "inductor" if area.backend == "triton" else area.backend
        self.wanted = area.wanted
        self.ordinary = importlib.import_module("witnesses.common").ORDINARY
        self.witnesses = importlib.import_module(f"witnesses.{area.witnesses}").WITNESSES
        self.expected = {one.name: observe_calls(one, one.fn) for one in self.ordinary + self.witnesses}
        # All that loads lazily is then in each fork.
        compare(self.ordinary[1], self.backend, self.expected[self.ordinary[1].name])
        sys.modules["torch._dynamo"].reset()
        gc.freeze()
        self.reach = {}
        for program in self.ordinary + self.witnesses:
            outcome, places = trial(program, self.backend, self.expected[program.name])
            self.reach[program.name] = places if outcome is Outcome.AGREES else set()

    def _outcome(self, program: Any, place: int) -> Outcome:
        return trial(program, self.backend, self.expected[program.name], place)[0]

    def _reaching(self, programs: list[Any], place: int) -> list[Any]:
        return [program for program in programs if place in self.reach[program.name]]

    def witness_of(self, place: int, source: random.Random) -> str:
        """Its name, or "" if the mutant does not count."""
        candidates = self._reaching(self.witnesses, place)
        for witness in source.sample(candidates, min(len(candidates), MOST_WITNESSES)):
            outcome = self._outcome(witness, place)
            if outcome is Outcome.RAISES:
                break
            if outcome is Outcome.DIFFERS:
                others = self._reaching(self.ordinary, place)
                return witness.name if all(self._outcome(p, place) is Outcome.AGREES for p in others) else ""
        return ""

    def draw(self, mutants: dict[int, mutation.Mutant], source: random.Random) -> None:
        places = sorted(mutants, key=mutants.__getitem__)
        source.shuffle(places)
        chosen: list[mutation.Mutant] = []
        # What ordinary programs reach is mostly harmless or fatal, so it comes last.
        for place in sorted(places, key=lambda place: bool(self._reaching(self.ordinary, place))):
            mutant = mutants[place]
            neighbours = [other.line for other in chosen if other.function == mutant.function]
            if len(chosen) == self.wanted or mutant.line in neighbours or len(neighbours) == MOST_IN_A_FUNCTION:
                continue
            if witness := self.witness_of(place, source):
                chosen.append(mutant)
                print(mutant, witness, sep="\t", flush=True)


def main(seed: int, names: list[str]) -> None:
    for cache in ("FX_GRAPH", "AUTOGRAD"):
        os.environ[f"TORCHINDUCTOR_{cache}_CACHE"] = "0"
    os.environ.update(OMP_NUM_THREADS="1", TORCHINDUCTOR_COMPILE_THREADS="1")
    warnings.simplefilter("ignore")
    modules = [module for name in names for module in mutation.AREAS[name].modules]
    mutants = mutation.install(modules, lambda _: True, is_mutated)
    for module in ["torch._dynamo", *modules]:
        importlib.import_module(module)
    simulated_gpu = importlib.import_module("stridefuzz._triton.simulation").simulated_gpu
    chooser_for = functools.lru_cache(Chooser)
    for name in names:
        own = {place: mutant for place, mutant in enumerate(mutants) if mutation.AREA_OF[mutant.module] == name}
        area = mutation.AREAS[name]
        with simulated_gpu() if area.backend == "triton" else contextlib.nullcontext():
            chooser_for(area._replace(modules=())).draw(own, random.Random(seed))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:] or list(mutation.AREAS))
