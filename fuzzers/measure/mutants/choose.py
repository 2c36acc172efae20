"""`choose.py SEED` prints a list of mutants that count, drawn at random from all that a witness reaches.

It compares with eager by itself, and shares nothing with the oracle. Each trial runs in a fork.
"""

from __future__ import annotations

import enum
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

# How many are wanted for each backend, of those whose witness needs a construct, and of the others.
WANTED = {("aot_eager", True): 7, ("aot_eager", False): 13, ("inductor", True): 3, ("inductor", False): 7}
MOST_WITNESSES = 5  # For one mutant.
MOST_IN_A_FUNCTION = 3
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
    """Values, dtypes, shared storages and gradients."""
    import torch

    inputs = [arg for arg in args if isinstance(arg, torch.Tensor)]
    inputs += [tensor._base for tensor in inputs if tensor._base is not None]
    tensors = inputs + [leaf for leaf in torch.utils._pytree.tree_leaves(fn(*args)) if leaf is not None]
    storages = [tensor.untyped_storage().data_ptr() for tensor in tensors]
    seen: list[Any] = [(t.dtype, t.requires_grad, storages.index(s)) for t, s in zip(tensors, storages)]
    roots = [tensor for tensor in tensors if tensor.grad_fn is not None]
    if roots:
        torch.autograd.backward(roots, [torch.full_like(root, place + 1) for place, root in enumerate(roots)])
    grads = [torch.zeros_like(t) if t.grad is None else t.grad for t in inputs if t.is_leaf]
    return [repr(seen), [tensor.detach().clone() for tensor in tensors + grads]]


def compare(program: Any, backend: str, expected: list[Any]) -> Outcome:
    import torch

    compiled = torch.compile(program.fn, backend=backend)
    observed = [observe(compiled, args) for args in program.calls()]
    for (facts, tensors), (right_facts, right_tensors) in zip(observed, expected):
        alike = (t.shape == r.shape and torch.allclose(t, r, 1e-3, 1e-3) for t, r in zip(tensors, right_tensors))
        if facts != right_facts or not all(alike):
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

    def __init__(self, backend: str, witnesses: Any, expected: dict[str, list[Any]]) -> None:
        self.backend = backend
        self.witnesses = witnesses
        self.expected = expected
        self.reach = {}
        for program in witnesses.ORDINARY + witnesses.STRAIGHT_LINE + witnesses.WITH_CONSTRUCTS:
            outcome, places = trial(program, backend, expected[program.name])
            self.reach[program.name] = places if outcome is Outcome.AGREES else set()

    def _outcome(self, program: Any, place: int) -> Outcome:
        return trial(program, self.backend, self.expected[program.name], place)[0]

    def _reaching(self, programs: list[Any], place: int) -> list[Any]:
        return [program for program in programs if place in self.reach[program.name]]

    def witness_of(self, place: int, needs_a_construct: bool, source: random.Random) -> str:
        """Its name, or "" if the mutant does not count."""
        plain = self._reaching(self.witnesses.STRAIGHT_LINE, place)
        candidates = self._reaching(self.witnesses.WITH_CONSTRUCTS, place) if needs_a_construct else plain
        for witness in source.sample(candidates, min(len(candidates), MOST_WITNESSES)):
            outcome = self._outcome(witness, place)
            if outcome is Outcome.RAISES:
                break
            if outcome is Outcome.DIFFERS:
                others = self._reaching(self.witnesses.ORDINARY, place) + (plain if needs_a_construct else [])
                return witness.name if all(self._outcome(p, place) is Outcome.AGREES for p in others) else ""
        return ""

    def candidates(self, places: list[int], needs_a_construct: bool) -> list[int]:
        """What ordinary programs reach is mostly harmless or fatal, so it comes last."""
        common = self.witnesses.ORDINARY + (self.witnesses.STRAIGHT_LINE if needs_a_construct else [])
        return sorted(places, key=lambda place: bool(self._reaching(common, place)))


def main(seed: int, backends: list[str]) -> None:
    for cache in ("FX_GRAPH", "AUTOGRAD"):
        os.environ[f"TORCHINDUCTOR_{cache}_CACHE"] = "0"
    os.environ.update(OMP_NUM_THREADS="1", TORCHINDUCTOR_COMPILE_THREADS="1")
    warnings.simplefilter("ignore")
    mutants = mutation.install(lambda _: True, is_mutated)
    for module in ["torch._dynamo", *mutation.MODULES]:
        importlib.import_module(module)
    witnesses = importlib.import_module("witnesses")
    programs = witnesses.ORDINARY + witnesses.STRAIGHT_LINE + witnesses.WITH_CONSTRUCTS
    expected = {program.name: [observe(program.fn, args) for args in program.calls()] for program in programs}

    for backend in backends:
        compare(programs[1], backend, expected[programs[1].name])  # All that loads lazily is then in each fork.
        sys.modules["torch._dynamo"].reset()
        gc.freeze()
        chooser = Chooser(backend, witnesses, expected)
        source = random.Random(seed)
        places = sorted((p for p, mutant in enumerate(mutants) if mutant.backend == backend), key=mutants.__getitem__)
        source.shuffle(places)
        chosen: list[mutation.Mutant] = []
        for needs_a_construct in (True, False):
            wanted = len(chosen) + WANTED[backend, needs_a_construct]
            for place in chooser.candidates(places, needs_a_construct):
                mutant = mutants[place]
                neighbours = [other.line for other in chosen if other.function == mutant.function]
                if len(chosen) == wanted or mutant.line in neighbours or len(neighbours) == MOST_IN_A_FUNCTION:
                    continue
                if witness := chooser.witness_of(place, needs_a_construct, source):
                    chosen.append(mutant)
                    print(mutant, "construct" if needs_a_construct else "plain", witness, sep="\t", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:] or ["aot_eager", "inductor"])
