"""Compares the Python functions of two builds of PyTorch, and puts the baseline's in the place of this build's.

It compares the code that is loaded, so a patch in memory counts as a patch in a file does. Both builds must run on one
release of Python, from 3.11 on. Otherwise no function is known to differ.
"""

from __future__ import annotations

import collections
import contextlib
import difflib
import dis
import gc
import importlib.util
import marshal
import sys
from pathlib import Path
from types import CodeType, FunctionType
from typing import Callable, Iterator, NamedTuple, Sequence

from .._observe.places import TORCH, Place, place_in

# With more, the builds are far apart: only the functions are watched, and none is put back.
MOST_CHANGES = 500


class Change(NamedTuple):
    place: Place
    new: CodeType
    old: CodeType | None

    @property
    def name(self) -> str:
        return f"{self.place.function} in {self.place.file}"


def _functions() -> list[FunctionType]:
    gc.unfreeze()
    found = [f for f in gc.get_objects() if type(f) is FunctionType and f.__code__.co_filename.startswith(TORCH)]
    gc.freeze()
    return found


def with_nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_nested(constant)
    yield code


def _loaded_code() -> dict[Place, list[CodeType]]:
    distinct = {id(code): code for function in _functions() for code in with_nested(function.__code__)}
    by_place = collections.defaultdict(list)
    for code in distinct.values():
        by_place[place_in(code)].append(code)
    return by_place


def save(file: str) -> None:
    code = {tuple(place): codes for place, codes in _loaded_code().items()}
    Path(file).write_bytes(importlib.util.MAGIC_NUMBER + marshal.dumps(code))


def _does_the_same(new: CodeType, old: CodeType) -> bool:
    """A nested function counts by itself."""
    if (new.co_code, new.co_names, len(new.co_consts)) != (old.co_code, old.co_names, len(old.co_consts)):
        return False
    return all(isinstance(a, CodeType) or a == b or repr(a) == repr(b) for a, b in zip(new.co_consts, old.co_consts))


def _instructions_by_line(code: CodeType | None) -> dict[int, tuple[str, ...]]:
    lines: dict[int, tuple[str, ...]] = collections.defaultdict(tuple)
    for step in dis.get_instructions(code) if code is not None else ():
        number = step.positions and step.positions.lineno
        if number and step.opname not in ("RESUME", "EXTENDED_ARG", "MAKE_CELL", "COPY_FREE_VARS"):
            varies = step.opcode in dis.hasjrel or isinstance(step.argval, CodeType)
            lines[number] += (step.opname, "" if varies else step.argrepr)
    return dict(sorted(lines.items()))


def _changed_lines(change: Change) -> list[int]:
    """Where lines are gone, the one that follows stands for them."""
    new, old = _instructions_by_line(change.new), _instructions_by_line(change.old)
    numbers = list(new)
    edits = difflib.SequenceMatcher(None, list(old.values()), list(new.values()), autojunk=False).get_opcodes()
    return [
        number
        for kind, _, _, first, end in edits
        if kind != "equal"
        for number in numbers[min(first, len(numbers) - 1) : max(end, first + 1)]
    ]


def is_one_edit(change: Change) -> bool:
    """Otherwise the function may have several faults."""
    lines = _changed_lines(change)
    return all(after - before <= 2 for before, after in zip(lines, lines[1:]))


def _with_swapped(code: CodeType, swaps: dict[int, CodeType]) -> CodeType:
    if id(code) in swaps:
        return swaps[id(code)]
    constants = tuple(_with_swapped(c, swaps) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code if all(a is b for a, b in zip(constants, code.co_consts)) else code.replace(co_consts=constants)


class Changes:
    def __init__(self, file: str) -> None:
        """`file` is what the baseline has saved."""
        self.all: list[Change] = []
        saved = Path(file).read_bytes()
        if sys.version_info < (3, 11) or not saved.startswith(importlib.util.MAGIC_NUMBER):
            return
        baseline = marshal.loads(saved[len(importlib.util.MAGIC_NUMBER) :])
        files = {place[0] for place in baseline}
        for place, codes in _loaded_code().items():
            olds = baseline.get(tuple(place), [])
            for new in codes if place.file in files else ():
                if not any(_does_the_same(new, old) for old in olds):
                    nearest = min(olds, key=lambda old: abs(old.co_firstlineno - new.co_firstlineno), default=None)
                    self.all.append(Change(place, new, nearest))
        self.all.sort(key=lambda change: change.place)
        files = {change.new.co_filename for change in self.all}
        self._holders = [function for function in _functions() if function.__code__.co_filename in files]

    def lines(self) -> list[tuple[str, int]]:
        are_few = len(self.all) <= MOST_CHANGES
        return [
            (change.new.co_filename, line)
            for change in self.all
            for line in (_changed_lines(change) if are_few else lines_of(change.new)[:1])
        ]

    def revertible(self, first: Callable[[Change], bool]) -> list[Change]:
        """A function comes before the one around it, which would bring its own version along."""
        fitting = [change for change in self.all if change.old and change.old.co_freevars == change.new.co_freevars]

        later = {id(change.new) for change in fitting if not first(change)}

        def order(change: Change) -> tuple[bool, int]:
            return any(id(code) in later for code in with_nested(change.new)), -change.place.function.count(".")

        return sorted(fitting, key=order) if len(self.all) <= MOST_CHANGES else []

    @contextlib.contextmanager
    def reverted(self, changes: Sequence[Change]) -> Iterator[None]:
        swaps = {id(change.new): change.old for change in changes if change.old is not None}
        own = [function.__code__ for function in self._holders]
        try:
            for function in self._holders:
                function.__code__ = _with_swapped(function.__code__, swaps)
            yield
        finally:
            for function, code in zip(self._holders, own):
                function.__code__ = code


def lines_of(code: CodeType) -> list[int]:
    """Those that can run. The line of a `def` is not among them."""
    numbers = {number for _, number in dis.findlinestarts(code) if number}
    return sorted(numbers - {code.co_firstlineno} or numbers)
