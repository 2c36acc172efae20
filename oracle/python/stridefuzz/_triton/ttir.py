"""Parses Triton's IR from its text."""

from __future__ import annotations

import re
from typing import Callable, Dict, Iterator, List, NamedTuple, Tuple

from .elements import DTYPES, Array
from .faults import Unsupported

VALUE = re.compile(r"%[\w.$-]+(?:#\d+)?")
TYPE = re.compile(r"(?:tensor<((?:\d+x)*))?(?:!tt\.ptr<(\w+)[^>]*>|(?:(?<=x)|\b)(i\d+|bf16|f\d\w*)\b)")
LOCATION = re.compile(r" loc\(((?:[^()]|\([^()]*\))*)\)")
OPERATION = re.compile(r'(?:(%[^=]*) = )?"?([\w.]+)"?(.*)')
STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class Type(NamedTuple):
    shape: tuple[int, ...]
    element: str
    pointee: str


def types_in(text: str) -> list[Type]:
    found = [
        Type(tuple(int(size) for size in sizes.split("x") if size), element or "ptr", pointee)
        for sizes, pointee, element in TYPE.findall(text)
    ]
    for name in (one.pointee or one.element for one in found):
        if name not in DTYPES:
            raise Unsupported(f"the simulated GPU lacks the type {name}")
    return found


# From each label to that block's parameters and operations. The first is the entry.
Region = Dict[str, Tuple[List[str], List["Operation"]]]


class Operation:
    def __init__(self, line: str) -> None:
        parts = OPERATION.fullmatch(line)
        if parts is None:
            raise Unsupported(f"the simulated GPU cannot read the instruction {line[:40]}")
        assigned, self.name, self.text = parts.groups("")
        self.results = [
            f"{name}#{place}" if count else name
            for name, count in re.findall(r"(%[\w.$-]+)(?::(\d+))?", assigned)
            for place in range(int(count or 1))
        ]
        self.operands: list[str] = VALUE.findall(STRING.sub("", self.text))
        self.types = types_in(STRING.sub("", self.text).rpartition(" : ")[2])
        self.regions: list[Region] = []
        self.location = ""
        self.function: Callable[..., Array] | None = None  # Of one that is pure.
        self.divisor = 0  # What `tl.multiple_of` has promised of its result.

    @property
    def first_word(self) -> str:
        return self.text.split(",")[0].strip()

    def attribute(self, key: str) -> str:
        found = re.search(rf'\b{key} = (?:"|dense<)?([\w-]+)', self.text)
        return found[1] if found else ""

    def nested(self) -> Iterator[Operation]:
        for region in self.regions:
            for _, operations in region.values():
                for operation in operations:
                    yield operation
                    yield from operation.nested()


class Module:
    def __init__(self, text: str) -> None:
        self._locations = dict(re.findall(r"(?m)^(#loc\d*) = loc\((.*)\)$", text))
        self.top = Operation("top")
        self.top.regions.append({"": ([], [])})
        self._open = [self.top]
        for line in map(str.strip, re.sub(r"(?m)\s+// .*pred.*$", "", text).splitlines()):
            if line and not line.startswith("#"):
                self._read(LOCATION.sub("", line), [*LOCATION.findall(line), ""][-2:][0])
        functions = [operation for operation in self.top.nested() if operation.name == "tt.func"]
        self.functions = {symbol_in(function): function for function in functions}
        self.entry = next(function for function in functions if function.text.startswith(" public"))

    def _read(self, line: str, location: str) -> None:
        outer = self._open[-1]
        if line[0] == "}" and line[-1] == "{":
            outer.regions.append({"": ([], [])})
        elif line[0] == "}":
            outer.types, outer.location = types_in(line.rpartition(" : ")[2]), location
            self._open.pop()
        elif line[0] == "^":
            if outer.regions[-1].get("") == ([], []):
                outer.regions[-1].clear()
            outer.regions[-1][re.split(r"[(:]", line)[0]] = (VALUE.findall(line), [])
        else:
            operation = Operation(line)
            operation.location = location
            list(outer.regions[-1].values())[-1][1].append(operation)
            if line[-1] == "{":
                operation.regions.append({"": ([], [])})
                self._open.append(operation)

    def line_of(self, operation: Operation) -> tuple[str, int]:
        """The file and line. Within a function that has been inlined, that of the kernel's call."""
        location = operation.location
        while aliases := re.findall(r"#loc\d*", location):
            location = self._locations[aliases[-1]]
        place = re.match(r'"(.*)":(\d+):', location)
        return (place[1], int(place[2])) if place else ("", 0)


def symbol_in(operation: Operation) -> str:
    return str(re.findall(r'@("[^"]*"|[^\s(]+)', operation.text)[0])
