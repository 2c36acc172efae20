"""Puts statements together into programs, each of one family."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import random
import signal
import sys
import textwrap
import types
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence
from unittest import mock

import torch

from . import python_templates as python
from . import tensor_templates as tensors
from .definitions import DEFINITIONS
from .writer import MODULE, Filler, definitions_for, load, names_in, needed_by, picture, places_in

TRIES = 6  # For one statement.
TRIES_FOR_CHANGES = 60
SECONDS_FOR_A_RUN = 2  # A loop may feed the list that it walks.
CAUGHT = (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError, ValueError)
HANDLER = "try:\n{}\n    {} = None\nexcept Exception as error:\n    {} = type(error).__name__"


def _block(lines: Sequence[str], depth: int = 1) -> str:
    return textwrap.indent("\n".join(lines), "    " * depth)


def _pictures_of(values: Iterable[object]) -> list[str]:
    return [picture(value) for value in values]


def _can_be_compared(value: object) -> bool:
    parts = [part for _, part in places_in("", value)]
    return not any(isinstance(part, Iterator) or callable(part) for part in parts)


@dataclasses.dataclass
class Draft:
    roots: dict[str, str]  # How each is made. It has `x` at least.
    is_kept: bool = False  # The roots are globals, which each call finds as the last has left them.
    is_passed: bool = True  # They are arguments. Otherwise `fn` reads the globals.
    statements: list[str] = dataclasses.field(default_factory=list)
    results: list[str] = dataclasses.field(default_factory=list)
    changes: list[str] = dataclasses.field(default_factory=list)  # One before each later call.
    mode: str = ""  # Around one more call.
    after_the_call: Sequence[str] = ()
    dynamic: bool | None = None

    def text(self, returned: str = "") -> str:
        """Without the definitions. In a rehearsal, `returned` is all that `fn` returns, and it gets every root."""
        body = "\n".join([*self.statements, *self.changes, *self.after_the_call, "x"])
        roots = list(self.roots) if returned else needed_by(body, self.roots)
        passed = ", ".join(roots if self.is_passed else ["x"])
        making = [f"{name} = {self.roots[name]}" for name in roots]
        outer = {"LIMIT", *(() if self.is_passed else set(roots) - {"x"})}
        fn = [*self._globals(self.statements, outer), "first = x + 1", *self.statements]
        fn.append(f"return {returned or ', '.join(['first * 2', *self.results]) + ',' * (not self.results)}")
        caller = self._globals(self.changes, {*DEFINITIONS, *(roots if self.is_kept else ())})
        caller += [] if self.is_kept else making
        caller += [f"if call == {call}:\n{_block([change])}" for call, change in enumerate(self.changes, 1)]
        count = len(self.changes) + 1 + bool(self.mode)
        if self.mode:
            caller.append(f"if call == {count - 1}:\n    with {self.mode}:\n        return fn({passed})")
        caller += [f"results = fn({passed})", *self.after_the_call]
        caller.append("return results" if returned else f"return results, {', '.join(roots)}")
        parts = ["\n".join(making)] if self.is_kept else []
        parts += [] if self.dynamic is None else [f"DYNAMIC = {self.dynamic}"]
        parts += [f"def fn({passed}):\n{_block(fn)}", f"def CALLER(fn, call):\n{_block(caller)}"]
        return "\n\n\n".join([*parts, f"def calls():\n    return {[(call,) for call in range(count)]}\n"])

    @staticmethod
    def _globals(lines: Sequence[str], outer: set[str]) -> list[str]:
        assigned = {line.split()[0] for text in lines for line in text.splitlines() if "=" in line}
        return [f"global {name}" for name in sorted(assigned & outer)]

    def source(self) -> str:
        text = self.text()
        definitions = definitions_for(text)
        imports = [line for line in definitions if line.startswith(("import ", "from "))]
        return "\n\n\n".join(["\n".join(["import torch", *imports]), *definitions[len(imports) :], text])

    def run(self, call: int = 0, returned: str = "") -> Any:
        names = load(self.text(returned))
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_FOR_A_RUN)
        try:
            return [names["CALLER"](names["fn"], number) for number in range(call + 1)][-1]
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class Writer:
    def __init__(self, rng: random.Random, roots: Mapping[str, str], count: int | None = None) -> None:
        self.rng = rng
        self._fresh = (f"v{number}" for number in itertools.count())
        filler = Filler(rng, {}, self._fresh, ())
        table = {"x": "matrix(1)", **{name: filler.fill(making) for name, making in roots.items()}}
        chosen = " ".join(["x", *(roots if count is None else rng.sample(list(roots), count))])
        self.draft = Draft({name: table[name] for name in needed_by(chosen, table)})
        self._live: dict[str, Any] = {}

    def _rehearse(self, draft: Draft) -> dict[str, Any]:
        found = draft.run(returned=f"{{**dict({', '.join(f'{root}={root}' for root in draft.roots)}), **locals()}}")
        live = {name: value for name, value in found.items() if name in draft.roots or name[0] == "v"}
        _pictures_of(live.values())
        return live

    def _keep(self, statement: str) -> None:
        longer = dataclasses.replace(self.draft, statements=[*self.draft.statements, statement])
        self._live, self.draft = self._rehearse(longer), longer

    def add(self, choices: Sequence[str], inner: Sequence[str] = (), catches: float = 0) -> None:
        """`catches` is the chance that a statement which raises stays, with a handler."""
        self._live = self._live or self._rehearse(self.draft)
        for _ in range(TRIES):
            # A template with many alternatives is as many statements.
            (template,) = self.rng.choices(choices, [1 + one.count(";") ** 0.8 for one in choices])
            with contextlib.suppress(Exception):  # Most of what goes wrong is a guess that does not fit.
                statement = Filler(self.rng, self._live, self._fresh, inner).fill(template)
                try:
                    self._keep(statement)
                except CAUGHT as error:
                    if self.rng.random() >= catches / (8 if isinstance(error, (TypeError, AttributeError)) else 1):
                        continue
                    name = next(self._fresh)
                    self._keep(HANDLER.format(_block([statement]), name, name))
                return

    def finish(self) -> None:
        self._live = self._live or self._rehearse(self.draft)
        made = {name: value for name, value in self._live.items() if name not in self.draft.roots}
        self.draft.results = [name for name, value in made.items() if _can_be_compared(value)]
        self.draft.results += [f"list({name})" for name, value in made.items() if isinstance(value, Iterator)]

    def _outcome(self, draft: Draft) -> list[str]:
        return _pictures_of(draft.run(len(draft.changes))[0][1:])

    def add_changes(self, choices: Sequence[str], most: int) -> None:
        """Only those that change what `fn` returns, since no other needs a guard."""
        used = needed_by("\n".join([*self.draft.statements, "x"]), self.draft.roots)
        at_first = self._rehearse(dataclasses.replace(self.draft, statements=[]))
        filler = Filler(self.rng, {name: at_first[name] for name in used}, self._fresh, ())
        mentioned = {*used, *needed_by("\n".join([*self.draft.statements, *self.draft.roots.values()]), DEFINITIONS)}
        for _ in range(TRIES_FOR_CHANGES):
            with contextlib.suppress(Exception):
                change = filler.fill(self.rng.choice(choices))
                if len(self.draft.changes) == most or change in self.draft.changes or not names_in(change) & mentioned:
                    continue
                with_it, without = (
                    dataclasses.replace(self.draft, changes=[*self.draft.changes, last]) for last in (change, "pass")
                )
                if self._outcome(with_it) != self._outcome(without):
                    self.draft = with_it


def _as_statements(*groups: Sequence[str]) -> list[str]:
    return [f"$new = {expression}" for group in groups for expression in group]


_READS = _as_statements(python.SEQUENCES, python.MAPPINGS, python.NUMBERS, python.OBJECTS, python.OBJECTS)
_ITERATING = _as_statements(python.ITERATORS)


def _with_some_roots(rng: random.Random) -> Writer:
    writer = Writer(rng, python.ROOTS, rng.randint(4, 7))
    writer.draft.is_kept, writer.draft.is_passed = rng.choice(
        [(False, True), (False, True), (True, True), (True, False)]
    )
    writer.draft.dynamic = rng.choice([None, None, None, None, True])
    return writer


def _semantics(rng: random.Random) -> Draft:
    """What Dynamo takes Python to mean, and the side effects that it has to repeat."""
    writer = _with_some_roots(rng)
    groups = [_READS, _ITERATING, python.WRITES, python.TENSOR_WRITES, python.CONTROL, python.DRAWS]
    for group in rng.choices(groups, [40, 15, 30, 2, 15, 0.5], k=rng.randint(8, 16)):
        writer.add(group, [*python.WRITES, *_READS[::4]], catches=0.5)
    writer.finish()
    writer.draft.changes = ["pass"] if "random." in writer.draft.text() or rng.random() < 0.1 else []
    return writer.draft


def _guards(rng: random.Random) -> Draft:
    """It only reads, since a write would have the next call compiled anew anyway."""
    writer = _with_some_roots(rng)
    for group in rng.choices([_READS, _ITERATING], [9, 1], k=rng.randint(2, 5)):
        writer.add(group, catches=0.3)
    writer.finish()
    writer.add_changes([*python.WRITES, *python.CHANGES, *python.CHANGES], most=5)
    writer.draft.mode = (
        rng.choice(python.MODES) if names_in(writer.draft.text()) & {"net"} or rng.random() < 0.1 else ""
    )
    return writer.draft


def _scalars(rng: random.Random) -> Draft:
    writer = Writer(rng, tensors.SCALAR_ROOTS)
    writer.draft.dynamic = rng.choice([True, True, None])
    for _ in range(rng.randint(4, 9)):
        writer.add(tensors.SCALARS)
    writer.finish()
    # A number that only Python sees gives the compiler nothing to do.
    writer.draft.results += [f"x * {name}" for name in writer.draft.results[-3:] if rng.random() < 0.6]
    writer.add_changes(tensors.SCALAR_CHANGES, most=2)
    return writer.draft


def _training(rng: random.Random) -> Draft:
    writer = Writer(rng, tensors.TRAINING_ROOTS)
    writer.draft.is_kept = True  # Only a leaf that is there before the call has its gradient compared.
    for group in [tensors.LAYERS] * 2 + [tensors.CONSTRUCTS] * rng.randint(1, 2) + [tensors.APPLICATIONS] * 2:
        writer.add(group)
    writer.finish()
    writer.draft.after_the_call = tensors.SECOND_BACKWARD if rng.random() < 0.15 else ()
    return writer.draft


def _distributed(rng: random.Random) -> Draft:
    writer = Writer(rng, tensors.DISTRIBUTED_ROOTS)
    writer.draft.is_kept = True
    for _ in range(rng.randint(2, 4)):
        writer.add(tensors.DISTRIBUTED)
    writer.finish()
    return writer.draft


# Each with its weight, and whether a backend gets much to do.
FAMILIES: dict[Callable[[random.Random], Draft], tuple[float, bool]] = {
    _semantics: (50, False),
    _guards: (30, False),
    _scalars: (10, True),
    _training: (7, True),
    _distributed: (3 if torch.distributed.is_available() else 0, True),
}


def write_program(seed: int, backends_weight: float) -> tuple[str, bool]:
    """A program that runs in eager, and whether it is of a family for backends. Those get that weight."""
    rng = random.Random(seed)
    weights = [weight * (backends_weight if is_for_backends else 1) for weight, is_for_backends in FAMILIES.values()]
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    sys.modules.setdefault(MODULE, types.ModuleType(MODULE))  # A dataclass looks its module up.
    with mock.patch.object(torch.compiler, "nested_compile_region", lambda function: function, create=True):
        while True:
            (family,) = rng.choices(list(FAMILIES), weights)
            random.seed(seed)
            torch.manual_seed(seed)
            with contextlib.suppress(Exception, KeyboardInterrupt):  # A later call raises, or this Python lacks NumPy.
                draft = family(rng)
                _pictures_of(draft.run(len(draft.changes) + bool(draft.mode))[0])
                if draft.statements:
                    return draft.source(), FAMILIES[family][1]
