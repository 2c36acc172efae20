"""Writes the text of a case."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import torch


class CannotKeep(Exception):
    """The case format has no way to say what the program does."""


@dataclasses.dataclass(frozen=True)
class Text:
    """An argument as a case writes it, and the variables that it reads."""

    text: str
    uses: frozenset[str] = frozenset()

    @staticmethod
    def variable(name: str) -> Text:
        return Text(name, frozenset({name}))

    @staticmethod
    def filled(template: str, *parts: Text) -> Text:
        uses = frozenset(name for part in parts for name in part.uses)
        return Text(template.format(*(part.text for part in parts)), uses)

    @staticmethod
    def listed(parts: list[Text]) -> Text:
        return Text.filled("[" + ", ".join(["{}"] * len(parts)) + "]", *parts)


def operator_name(op: Any) -> str:
    """An overload as a case writes it, such as `add.Tensor`."""
    schema = op._schema
    name = schema.name[len("aten::") :] if schema.name.startswith("aten::") else schema.name
    return str(name + (f".{schema.overload_name}" if schema.overload_name else ""))


def constant(value: object) -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, (list, tuple)):
        return Text.listed([constant(item) for item in value])
    if value is None or isinstance(value, (bool, float)):
        return Text(repr(value))
    if isinstance(value, int):
        return Text(int.__repr__(value))
    if isinstance(value, complex):
        return Text(f"complex({value.real!r}, {value.imag!r})")
    if isinstance(value, str):
        return Text(json.dumps(value))
    if isinstance(value, torch.device):
        return Text("cpu")
    if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
        return Text(str(value).split(".")[1])
    raise CannotKeep(f"an argument of type {type(value).__name__}")


@dataclasses.dataclass
class Statement:
    op: str
    arguments: list[Text]
    results: list[str]
    scope: list[Text]
    is_pure: bool
    python: bool
    graph_break: bool
    annotation: str = ""


class Block:
    def __init__(self, prefix: str) -> None:
        self.statements: list[Statement] = []
        self.scope: list[Text] = []
        self.python = False
        self._prefix = prefix
        self._count = 0
        self._breaks = False

    def break_graph(self) -> None:
        self._breaks = True

    def add(self, op: str, *arguments: object, results: int = 1, pure: bool = True, **keywords: object) -> list[Text]:
        texts = [constant(argument) for argument in arguments]
        texts += [Text.filled(name + "={}", constant(value)) for name, value in keywords.items()]
        names = [f"{self._prefix}{self._count + i}" for i in range(results)]
        self._count += results
        self.statements.append(Statement(op, texts, names, list(self.scope), pure, self.python, self._breaks))
        self._breaks = False
        return [Text.variable(name) for name in names]

    def one(self, op: str, *arguments: object, **keywords: object) -> Text:
        return self.add(op, *arguments, results=1, pure=True, **keywords)[0]

    def text(self, heading: str, returns: list[Text]) -> str:
        """Leaves out what nothing uses, which is mostly autograd's own bookkeeping."""
        live = {value.text for value in returns}
        kept: list[Statement] = []
        for statement in reversed(self.statements):
            if not statement.is_pure or statement.graph_break or live.intersection(statement.results):
                kept.append(statement)
                live.update(name for part in statement.arguments + statement.scope for name in part.uses)

        lines = [heading]
        scope: list[Text] = []
        for statement in reversed(kept):
            if statement.scope and statement.scope != scope:
                lines.append("  with " + ", ".join(part.text for part in statement.scope) + ":")
            scope = statement.scope
            names = ", ".join(statement.results) + " = " if live.intersection(statement.results) else ""
            call = f"{statement.op}({', '.join(argument.text for argument in statement.arguments)})"
            markers = (" @python" if statement.python else "") + (" @graph_break" if statement.graph_break else "")
            lines.append(("    " if scope else "  ") + names + call + markers + statement.annotation)
        lines.append("  return " + ", ".join(value.text for value in returns))
        return "\n".join(lines) + "\n"
