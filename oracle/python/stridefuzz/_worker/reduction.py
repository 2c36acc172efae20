"""Proposes smaller versions of a Python program. The harness keeps those that fail in the same way.

Each step edits the text at the places of its syntax tree, so all else stays as the user wrote it. What is in a
library's source cannot be edited, so a last step adds lines to `calls` that take submodules and calls away.
"""

from __future__ import annotations

import ast
import collections
import functools
import itertools
import os
import re
from typing import Any, Callable, Iterator, List, Tuple

import torch

from .._program.program import GENERATED, Program, split
from .._program.state import State
from .._program.variations import with_changed_calls
from .isolation import ProgramFile

Edit = List[Tuple[int, int, str]]  # Replaces each span of bytes.
LAST_LINE = "    return made\n"
ENTRY_POINTS = r"(fn|calls|after|forward|backward|setup_context|CALLER|CALL_CONTEXT|DYNAMIC|FULLGRAPH|WARM_CACHE)$|__"


class Source:
    def __init__(self, text: str) -> None:
        self.data = text.encode()
        self.tree = ast.parse(text)
        self.nodes: list[Any] = list(ast.walk(self.tree))
        self._starts = [0, *itertools.accumulate(len(line) for line in self.data.splitlines(keepends=True))]

    def span(self, first: Any, last: Any = None) -> tuple[int, int]:
        last = last or first
        decorators = getattr(first, "decorator_list", None)
        line = decorators[0].lineno if decorators else first.lineno
        return self._starts[line - 1] + first.col_offset, self._starts[last.end_lineno - 1] + last.end_col_offset

    def text(self, first: Any, last: Any = None) -> str:
        return self.data[slice(*self.span(first, last))].decode()

    def without(self, first: Any, last: Any) -> tuple[int, int, str]:
        """Statements go with their lines if they have those to themselves, and otherwise with their semicolon."""
        start, end = self.span(first, last)
        line_start = self.data.rfind(b"\n", 0, start) + 1
        rest = re.compile(rb"[ \t]*(#.*)?(\n|$)").match(self.data, end)
        if rest and not self.data[line_start:start].strip():
            return line_start, rest.end(), ""
        separator = re.compile(rb"\s*;[ \t]*").match(self.data, end)
        return (start, separator.end(), "") if separator else (len(self.data[:start].rstrip(b"; ")), end, "")

    def edited(self, edit: Edit) -> str:
        data = self.data
        for start, end, text in sorted(edit, reverse=True):
            data = data[:start] + text.encode() + data[end:]
        return re.sub(r"\n{4,}", "\n\n\n", data.decode()).strip("\n") + "\n"


def _runs(count: int) -> Iterator[tuple[int, int]]:
    """Halves, then quarters, down to single items, each from the end."""
    length = max(count // 2, 1)
    while length > 0:
        yield from ((max(end - length, 0), end) for end in range(count, 0, -length))
        length //= 2


def _names(node: Any, context: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def _remove_statements(source: Source) -> Iterator[Edit]:
    """Those of `fn` first, since the rest then goes unused."""
    nodes = sorted(source.nodes, key=lambda node: getattr(node, "name", "") not in ("fn", "CALLER"))
    for node, field in itertools.product(nodes, ("body", "orelse")):
        body = getattr(node, field, None)
        for start, end in _runs(len(body)) if isinstance(body, list) else ():
            assert body is not None
            if end - start < len(body):
                yield [source.without(body[start], body[end - 1])]
            elif not isinstance(body[0], ast.Pass):
                yield [(*source.span(body[0], body[-1]), "pass")]


def _remove_what_is_unused(source: Source) -> Iterator[Edit]:
    """All definitions and members that nothing else names, at once. One by one, each would cost a check."""
    mentions = collections.Counter(re.findall(r"\w+", source.data.decode()))
    edit = []
    for body in [source.tree.body, *(node.body for node in source.tree.body if isinstance(node, ast.ClassDef))]:
        for node in body[0 if body is source.tree.body else 1 :]:
            names = _defined_by(node)
            own = collections.Counter(re.findall(r"\w+", source.text(node)))
            if names and not any(mentions[name] > own[name] or re.match(ENTRY_POINTS, name) for name in names):
                edit.append(source.without(node, node))
    outermost = [one for one in edit if not any(other[0] < one[0] < other[1] for other in edit)]
    yield from [outermost] if outermost else []


def _defined_by(node: ast.stmt) -> set[str]:
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return {node.name}
    return _names(node, ast.Store)


def _keep_one_result(source: Source) -> Iterator[Edit]:
    """The first stays too, with the statements that either needs and all that define nothing."""
    for function in source.tree.body:
        last = function.body[-1] if isinstance(function, ast.FunctionDef) and function.name == "fn" else None
        if not isinstance(last, ast.Return) or not isinstance(last.value, ast.Tuple) or len(last.value.elts) < 3:
            continue
        first, *others = last.value.elts
        for results in [[first], *([first, other] for other in others)]:
            needed = {name for result in results for name in _names(result, ast.Load)}
            edit = [(*source.span(last.value), "".join(f"{source.text(result)}, " for result in results).rstrip())]
            for statement in reversed(function.body[:-1]):  # type: ignore[attr-defined]
                if _defined_by(statement) and not _defined_by(statement) & needed:
                    edit.append(source.without(statement, statement))
                else:
                    needed |= _names(statement, ast.Load)
            yield edit


def _make_tensors_plainly(source: Source) -> Iterator[Edit]:
    """All calls of a function that only makes a tensor, at once."""
    for function in source.tree.body:
        if isinstance(function, ast.FunctionDef) and source.text(function.body[0]).startswith("return (torch.arange"):
            calls = [n for n in source.nodes if isinstance(n, ast.Call) and source.text(n.func) == function.name]
            for plain in ("torch.arange(4.0)", "torch.arange(16.0).view(4, 4)") if calls else ():
                yield [(*source.span(call), plain) for call in calls]


def _return_earlier(source: Source) -> Iterator[Edit]:
    for function in source.nodes:
        if isinstance(function, ast.FunctionDef) and isinstance(function.body[-1], ast.Return):
            body = function.body
            for place in dict.fromkeys(start for start, _ in _runs(len(body) - 1) if start >= 0):
                earlier = body[place]
                if isinstance(earlier, (ast.Assign, ast.AnnAssign)) and earlier.value is not None:
                    yield [(*source.span(earlier, body[-1]), "return " + source.text(earlier.value))]


def _unwrap_blocks(source: Source) -> Iterator[Edit]:
    for node in source.nodes:
        for decorator in getattr(node, "decorator_list", ()):
            start, end = source.span(decorator)
            yield [(source.data.rfind(b"\n", 0, start) + 1, source.data.find(b"\n", end) + 1, "")]
        if isinstance(node, (ast.With, ast.If, ast.For, ast.While, ast.Try)):
            for body in filter(None, (node.body, getattr(node, "orelse", None))):
                indent = " " * (body[0].col_offset - node.col_offset)
                yield [(*source.span(node), source.text(body[0], body[-1]).replace("\n" + indent, "\n"))]


def _remove_items(source: Source) -> Iterator[Edit]:
    """Of lists, which are often the calls, of results, and of arguments, which are often layers."""
    for node in source.nodes:
        if isinstance(node, (ast.List, ast.Tuple)) and isinstance(node.ctx, ast.Load) and len(node.elts) > 1:
            items = [source.text(item) for item in node.elts]
            for start, end in _runs(len(items)):
                kept = items[:start] + items[end:]
                text = ", ".join(kept)
                yield [
                    (
                        *source.span(node),
                        f"[{text}]" if isinstance(node, ast.List) else f"({text}{',' * (len(kept) == 1)})",
                    )
                ]
        elif isinstance(node, ast.Call):
            items = [source.text(item) for item in node.args]
            items += [f"{k.arg + '=' if k.arg else '**'}{source.text(k.value)}" for k in node.keywords]
            for place in reversed(range(1 if len(node.args) == 1 else 0, len(items))):
                text = ", ".join(items[:place] + items[place + 1 :])
                yield [(*source.span(node), f"{source.text(node.func)}({text})")]


def _remove_parameters(source: Source) -> Iterator[Edit]:
    """One that `fn` does not use, with its argument in each call that is written out."""
    functions = {node.name: node for node in source.tree.body if isinstance(node, ast.FunctionDef)}
    if "fn" not in functions or "calls" not in functions:
        return
    parameters = functions["fn"].args.args
    calls = [n for n in ast.walk(functions["calls"]) if isinstance(n, ast.Tuple) and len(n.elts) == len(parameters)]
    by_a_caller = [n for n in source.nodes if isinstance(n, ast.Call) and source.text(n.func) == "fn" and n.args]
    for place, parameter in enumerate(parameters if len(parameters) > 1 else ()):
        if parameter.arg not in _names(functions["fn"], ast.Load):
            others = ", ".join(source.text(other) for other in parameters if other is not parameter)
            edit = [(*source.span(parameters[0], parameters[-1]), others)]
            for given in (call.args for call in by_a_caller):
                kept = [source.text(item) for index, item in enumerate(given) if index != place]
                edit.append((*source.span(given[0], given[-1]), ", ".join(kept)))
            for call in [] if by_a_caller else calls:
                if not any(call is not outer and call in ast.walk(outer) for outer in calls):
                    kept = [source.text(item) for item in call.elts if item is not call.elts[place]]
                    edit.append((*source.span(call), f"({', '.join(kept)}{',' * (len(kept) == 1)})"))
            yield edit


def _bypass_operations(source: Source) -> Iterator[Edit]:
    for node in source.nodes:
        operands: list[Any] = []
        if isinstance(node, ast.Call):
            operands = [*([node.func.value] if isinstance(node.func, ast.Attribute) else []), *node.args[:1]]
        elif isinstance(node, ast.BinOp):
            operands = [node.left, node.right]
        elif isinstance(node, ast.UnaryOp):
            operands = [node.operand]
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            operands = [node.value]
        for operand in operands:
            text = source.text(operand)
            if not isinstance(operand, (ast.Constant, ast.Starred)) and not re.fullmatch(
                r"self|F|nn|torch[\w.]*", text
            ):
                is_atom = isinstance(operand, (ast.Name, ast.Call, ast.Attribute, ast.Subscript))
                yield [(*source.span(node), text if is_atom or not isinstance(node, ast.Call) else f"({text})")]


def _shrink_numbers(source: Source) -> Iterator[Edit]:
    """Equal numbers are mostly one size, so they first shrink together."""
    numbers: list[Any] = [node for node in source.nodes if isinstance(node, ast.Constant) and type(node.value) is int]
    groups = [[n for n in numbers if n.value == value] for value in sorted({n.value for n in numbers}, reverse=True)]
    for group in groups + [[number] for equal in groups if len(equal) > 1 for number in equal]:
        for smaller in sorted({1, 2, group[0].value // 2}):
            if 0 < smaller < group[0].value:
                yield [(*source.span(number), str(smaller)) for number in group]


def _lines_that_remove_parts(program: Program) -> list[str]:
    calls = program.calls()
    lines = [f"del made[{place}]" for place in reversed(range(len(calls))) if len(calls) > 1]
    positional, keywords = split(calls[0])
    roots = [(f"made[0][{key!r}]", value) for key, value in [*enumerate(positional), *keywords.items()]]
    roots += [(name, value) for name, value in program.names.items() if isinstance(value, torch.nn.Module)]
    for path, module in State().add(roots).objects.values():
        if isinstance(module, torch.nn.Module) and path.startswith(tuple(name for name, _ in roots)):
            for name, child in reversed(list(module.named_children())):
                if name.isdigit() and len(module._modules) > 1:
                    lines.append(f"del {path}[{name}]")
                elif not isinstance(child, torch.nn.Identity):
                    lines.append(f"{path}{f'[{name}]' if name.isdigit() else '.' + name} = torch.nn.Identity()")
    return lines


@functools.lru_cache(maxsize=1)
def _removable_parts(source: str, file: str) -> list[str]:
    answer = ProgramFile(source, file, "cpu").apart(lambda p: {"lines": _lines_that_remove_parts(p)}, may_die=True)
    return list(answer.get("lines", []))


TEXT_STEPS: tuple[Callable[[Source], Iterator[Edit]], ...] = (
    _keep_one_result,
    _make_tensors_plainly,
    _remove_what_is_unused,
    _return_earlier,
    _remove_statements,
    _unwrap_blocks,
    _remove_parameters,
    _remove_items,
    _bypass_operations,
    _shrink_numbers,
)


def _is_whole(text: str, original: Source) -> bool:
    """It parses, and uses no name that the edit has taken away. That saves running it."""

    def defined(tree: Any) -> set[str]:
        nodes = list(ast.walk(tree))
        found = {n.name for n in nodes if isinstance(n, (ast.FunctionDef, ast.ClassDef))}
        found |= {(n.asname or n.name).partition(".")[0] for n in nodes if isinstance(n, ast.alias)}
        return found | {n.arg for n in nodes if isinstance(n, ast.arg)} | _names(tree, ast.Store)

    try:
        tree = ast.parse(text)
    except SyntaxError:
        return False
    return not (_names(tree, ast.Load) | {"fn", "calls"}) & (defined(original.tree) - defined(tree))


def smaller(file: ProgramFile, step: int | str, index: int) -> str | None:
    """That candidate of that step. It is "" if the step has no more, and None if there is no such step.

    The steps that edit the text have numbers, and the last one has a name.
    """
    if isinstance(step, int):
        if step >= len(TEXT_STEPS):
            return None
        source = Source(file.source)
        edit = next(itertools.islice(TEXT_STEPS[step](source), index, None), None)
        if edit is None:
            return ""
        text = source.edited(edit)
        return text if _is_whole(text, source) else file.source
    for line in _removable_parts(file.source, file.file)[index : index + 1]:
        if file.source.endswith(LAST_LINE):
            return f"{file.source[: -len(LAST_LINE)]}    {line}\n{LAST_LINE}"
        return file.source + with_changed_calls([line])
    return ""


def spelled_out(file: ProgramFile, variation: str, folder: str) -> str:
    """The program as one text with plain line ends, which can be saved in that folder and still finds its helpers."""
    text = re.sub(r"\r\n?", "\n", file.source) + variation
    home = os.path.dirname(os.path.abspath(file.file))
    source = Source(text)
    for node in source.tree.body if os.path.abspath(folder) != home and file.file != GENERATED else ():
        modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        modules += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        beside = [os.path.join(home, module.partition(".")[0]) for module in modules if module]
        if any(os.path.isdir(path) or os.path.exists(path + ".py") for path in beside):
            start = source.span(node)[0]
            return source.edited([(start, start, f'__import__("sys").path.append({home!r})\n')])
    return text
