"""Fills templates in with live values, and keeps each statement that runs.

In a template, `$[a;b]$` is one of its parts. `$list` is a place that holds a list now, such as `items` or `box.items`,
or a literal, and likewise for each of KINDS and LITERALS. `$new` is a new variable, and `$statement` any statement.
Holes that have the same name and digit get the same text.
"""

from __future__ import annotations

import collections
import enum
import functools
import inspect
import random
import re
import textwrap
import types
from typing import Any, Callable, Iterator, Mapping, MappingView, Sequence

import torch

from .._program.state import is_array, is_wrapper
from .definitions import DEFINITIONS, STAND_INS

LONGEST_VALUE = 400  # In characters, as it prints.
LARGEST_NUMBER = 999
MODULE = "rehearsal"


def templates(text: str) -> list[str]:
    """One for each line, which may go on with a block."""
    clause = r"\s|else|except|finally|\$\[else|while"
    return re.split(rf"\n(?!{clause})", textwrap.dedent(text).strip())


def _is_ours(value: object) -> bool:
    return type(value).__module__ == MODULE


def _takes(value: object, parameter: str) -> bool:
    if not isinstance(value, (types.FunctionType, types.MethodType, functools.partial)):
        return False
    return next(iter(inspect.signature(value).parameters), "") in parameter.split()


KINDS: dict[str, Callable[[Any], bool]] = {
    "list": lambda value: isinstance(value, list),
    "deque": lambda value: isinstance(value, collections.deque),
    "point": lambda value: hasattr(value, "_fields"),
    "seq": lambda value: isinstance(value, (list, tuple, collections.deque, range)),
    "dict": lambda value: isinstance(value, dict),
    "mapping": lambda value: isinstance(value, Mapping) and not isinstance(value, dict),
    "slice": lambda value: isinstance(value, slice),
    "set": lambda value: isinstance(value, (set, frozenset)),
    "container": lambda value: isinstance(value, (list, tuple, collections.deque, dict, set, frozenset, range)),
    "iterable": lambda value: hasattr(value, "__iter__") and not isinstance(value, (set, frozenset, torch.Tensor)),
    "iterator": lambda value: isinstance(value, Iterator),
    "ordered": lambda value: isinstance(value, collections.OrderedDict),
    "mutable": lambda value: isinstance(value, (list, dict, set, collections.deque)) or KINDS["object"](value),
    "object": lambda value: (
        (_is_ours(value) and not isinstance(value, (tuple, enum.Enum))) or isinstance(value, types.SimpleNamespace)
    ),
    "enum": lambda value: isinstance(value, enum.Enum),
    "int": lambda value: type(value) is int,
    "local": lambda value: type(value) is int,
    "number": lambda value: isinstance(value, (int, float)),
    "bool": lambda value: isinstance(value, bool),
    "str": lambda value: isinstance(value, str),
    "function": lambda value: _takes(value, "a value by"),
    "layer": lambda value: _takes(value, "t"),
    "tensor": lambda value: isinstance(value, torch.Tensor) and not is_wrapper(value),
    "sharded": lambda value: hasattr(value, "placements"),
    "array": is_array,
    "any": lambda value: not isinstance(value, Iterator) and not inspect.isroutine(value),
    "root": lambda value: True,
}
_LITERALS = {
    "int": "0;1;2;3;7;-1;-4",
    "index": "0;0;1;1;2;3;-1;-1;-2;5;-5",
    "small": "0;1;2;2;3",
    "number": "0;1;2;-3;0.5;-2.5;True",
    "bool": "True;False",
    "str": '"ab";"";"c"',
    "key": '"a";"a";"b";"c";"z";1;2;1.0;(1, 2)',
    "seq": "[3, 1, 2];(2, 7);[]",
    "iterable": "[3, 1, 2];(2, 7, 2, 0);range(4)",
    "dict": '{"c": 5, "z": 6}',
    "mapping": "Ledger(a=1);collections.ChainMap({1: 2}, {1: 3, 2: 4})",
    "slice": "slice(2);slice(None, None, -2)",
    "set": "{2, 7}",
    "point": "Point(2, 8)",
    "any": '0;1;8;None;"b";[9];2.5',
    "function": "abs;affine;limited;offset;operator.neg",
    "attribute": "size;size;size;items;extra;extra;shared;double;missing",
    "class": "int;float;bool;list;tuple;dict;str;Box;Crate;Config;torch.Tensor;collections.abc.Mapping",
    "error": "Mistake;ValueError;KeyError;LookupError;ArithmeticError;AttributeError;StopIteration",
    "module": "net",
    "placement": "Replicate();Replicate();Shard(0);Shard(1);Partial()",
}
LITERALS = {kind: texts.split(";") for kind, texts in _LITERALS.items()}


class Unsuitable(Exception):
    """Nothing fits a hole, or a value has grown too large."""


def names_in(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w.])[A-Za-z_]\w*", text))


def needed_by(text: str, table: Mapping[str, str]) -> list[str]:
    """The names in the table that the text uses, directly or not, in the table's order."""
    needed: set[str] = set()
    pending = names_in(text)
    while pending := (pending & table.keys()) - needed:
        needed |= pending
        pending = names_in(" ".join(table[name] for name in pending))
    return [name for name in table if name in needed]


def definitions_for(text: str) -> list[str]:
    return list(dict.fromkeys(DEFINITIONS[name] for name in needed_by(text, DEFINITIONS)))


@functools.lru_cache(maxsize=200)
def _compiled(text: str) -> types.CodeType:
    return compile(text, "<rehearsal>", "exec", dont_inherit=True)


def load(text: str) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": MODULE, "torch": torch}
    for part in (*definitions_for(text), STAND_INS, text):
        exec(_compiled(part), names)
    return names


def places_in(name: str, value: Any, depth: int = 2) -> Iterator[tuple[str, Any]]:
    yield name, value
    parts: list[tuple[str, Any]] = []
    if isinstance(value, (list, tuple)):
        parts = [(f"{name}[{place}]", item) for place, item in enumerate(value[:2])]
    elif isinstance(value, dict):
        parts = [(f"{name}[{key!r}]", item) for key, item in value.items() if isinstance(key, (str, int))][:2]
    elif KINDS["object"](value):
        parts = [(f"{name}.{key}", item) for key, item in getattr(value, "__dict__", {}).items() if key[0] != "_"]
    for place, item in parts if depth > 0 else ():
        yield from places_in(place, item, depth - 1)


def picture(value: Any, depth: int = 6) -> str:
    """Equal for equal values, without addresses. It raises Unsuitable for one that is large, or holds itself."""
    if depth == 0 or (isinstance(value, (int, float)) and not abs(value) <= LARGEST_NUMBER):
        raise Unsuitable
    if isinstance(value, torch.Tensor):
        plain = value.to_local() if hasattr(value, "placements") else value
        if plain.numel() > LARGEST_NUMBER or not plain.isfinite().all():
            raise Unsuitable
        return f"{plain.dtype}{plain.stride()}{plain.requires_grad}{hash(str(plain.tolist()))}"
    parts: Any = None
    if isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, (list, tuple, collections.deque, MappingView)):
        parts = value
    elif KINDS["object"](value) and not isinstance(value, torch.nn.Module):
        parts = getattr(value, "__dict__", {"size": getattr(value, "size", None)}).items()
    elif not isinstance(value, (int, float, str, set, frozenset, range, slice, enum.Enum, torch.dtype)):
        return repr(value) if is_array(value) else type(value).__name__
    text = repr(value) if parts is None else type(value).__name__ + str([picture(part, depth - 1) for part in parts])
    if len(text.replace("\\", "")) > LONGEST_VALUE:
        raise Unsuitable
    return text


class Filler:
    """For one statement, among the variables that are live before it."""

    def __init__(self, rng: random.Random, live: Mapping[str, Any], fresh: Iterator[str], inner: Sequence[str]) -> None:
        self._rng = rng
        self._places = [place for name, value in live.items() for place in places_in(name, value)]
        self._fresh = fresh
        self._inner = inner

    def fill(self, template: str) -> str:
        chosen = re.sub(r"\$\[(.*?)\]\$", lambda parts: self._rng.choice(parts[1].split(";")), template)
        bound: dict[str, str] = {}

        def hole(match: re.Match[str]) -> str:
            text = bound.get(match[0]) or self._text_for(match[1])
            bound.update({match[0]: text} if match[2] else {})
            return f"({text})" if re.match(r"-|[\d.]+$", text) and chosen[match.end() :].startswith(".") else text

        return re.sub(r"\$([a-z]+)(\d?)", hole, chosen)

    def _text_for(self, kind: str) -> str:
        if kind == "new":
            return next(self._fresh)
        if kind == "statement":
            return self.fill(self._rng.choice(self._inner))
        fits = KINDS.get(kind, lambda _: False)
        places = [name for name, value in self._places if fits(value)]
        if kind in ("local", "root"):
            places = [name for name in places if name.isidentifier()]
        if kind in LITERALS and (not places or self._rng.random() < (0.4 if kind in ("int", "any") else 0.2)):
            return self._rng.choice(LITERALS[kind])
        if not places:
            raise Unsuitable
        # Results build on results, and a whole variable is likelier than a part of one.
        weights = [(rank + 2) * (3 if name.isidentifier() else 1) for rank, name in enumerate(places)]
        return self._rng.choices(places, weights)[0]
