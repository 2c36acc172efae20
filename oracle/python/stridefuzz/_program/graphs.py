"""Makes a Python program of graphs as PyTorch prints or saves them.

A log may hold several, among other lines. Each becomes a class, and each call of `fn` runs one of them on inputs
that are made from its annotations, such as "f32[s0, 3][3, 1]cpu". Lines keep their numbers.
"""

from __future__ import annotations

import ast
import re
from typing import Any

import torch

from .._torch_internals import IMPORT_OF_INPUT_READER, IMPORTS_FOR_GRAPHS, LINES_THAT_CAPTURE
from .program import BadProgram

COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# GitHub Actions stamps each line, and `gh run view --log` puts the job and the step before that.
CI_PREFIX = re.compile(r"^([^\t]*\t[^\t]*\t)?\ufeff?\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]? ?")
# As "[rank0]:I1227 05:41:38.847000 99 torch/x.py:30] [0/0] [__aot_graphs] ", or the older form with a date.
LOG_PREFIX = re.compile(
    r"^(\[rank\d+\]:\s?)?([DIVWE]\d{4} [\d:.]+ [^\]]*\]|\[\d{4}-[^\]]*\])"
    r"( \[!?[\d/_]+\])*( torch[\w.]*: \[[A-Z]+\])?( \[__\w+\])? ?"
)
CLASS = re.compile(r"^(.*?)\bclass (<lambda>|[\w.]+)\(torch\.nn\.Module\):")
ANNOTATED = re.compile(r"""def forward\(\s*self(,\s*\w+\s*:\s*["']?(Sym\(|[a-z]+\d+\w*\[)|\s*\):[\s\S]*torch\.ops\.)""")
ANNOTATION = re.compile(r"(\w+)\[([^\]]*)\](?:\[([^\]]*)\])?")
SYMBOL = re.compile(r"\b[su]\d+\b")
DTYPES = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}

FOR_A_RUNNABLE = f"""

def fn(*args):
    return mod(*args)


def calls():
    {IMPORT_OF_INPUT_READER}

    reader = InputReader(save_dir=None)
    load_args(reader)
    return [tuple(reader.args)]
"""

FOR_GRAPHS = f"""

import math
import operator
from math import inf, nan

import torch
{IMPORTS_FOR_GRAPHS}

DEVICE = torch.empty(0).device


def given(dtype, sizes, strides=None):
    strides = strides or torch.empty(sizes).stride()
    length = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides)) if all(sizes) else 0
    if dtype.is_floating_point or dtype.is_complex:
        memory = torch.rand(length) + 0.5
    else:  # Integers are mostly indices, and those of a write must differ.
        are_distinct = WRITES_BY_INDEX and len(sizes) == 1 and dtype != torch.bool
        memory = torch.arange(length) if are_distinct else torch.arange(length) % 2
    return memory.to(dtype).as_strided(sizes, strides)


"""


def _only_the_graphs(lines: list[str]) -> list[str]:
    kept = []
    count = margin = 0
    is_inside = False
    for line in lines:
        heading = CLASS.match(line)
        is_indented = line[:2].isspace() or line.startswith("\t")
        if heading and not (is_inside and is_indented and len(heading[1]) > margin):
            count += 1
            is_inside = True
            margin = 0 if heading[1].strip() else len(heading[1])
            kept.append(f"class Graph{count}(__import__('torch').nn.Module):")
        elif is_inside and (is_indented or not line.strip()) and "=====" not in line:
            kept.append(
                line[margin:]
                .replace("<lambda>", "Lambda")
                .replace("(torch.nn.Module)", "(__import__('torch').nn.Module)")
            )
        else:
            is_inside = False
            kept.append("")
    return kept


class _Inputs:
    def __init__(self, text: str) -> None:
        self.symbols: dict[str, int] = {}
        for sizes in re.findall(r"\bi\d+\[([^\]]*)\]", text):  # Indices come first, and so are fewest.
            self._numbers(sizes)

    def _numbers(self, text: str) -> str:
        """Each symbol gets a size of its own, so that none is taken for another."""
        text = SYMBOL.sub(lambda found: str(self.symbols.setdefault(found[0], 4 + len(self.symbols))), text)
        return text.replace("Max(", "max(").replace("Min(", "min(")

    def expression(self, name: str, annotation: Any) -> str:
        text = str(annotation.value) if isinstance(annotation, ast.Constant) else ""
        if text.startswith("Sym("):
            return self._numbers(text[len("Sym(") : -1])
        found = ANNOTATION.match(text)
        parts = re.fullmatch(r"([a-z]+)(\d+)(\w*)", found[1]) if found else None
        if found is None or parts is None:
            raise BadProgram(f'the graph\'s input {name} needs an annotation such as "f32[2, 3]"')
        dtype = "bool" if parts[1] == "b" else DTYPES.get(parts[1], "") + parts[2] + (parts[3] and "_" + parts[3])
        if not hasattr(torch, dtype):
            raise BadProgram(f"the graph's input {name} has the unknown dtype {found[1]}")
        strides = f", [{self._numbers(found[3])}]" if found[3] else ""
        return f"given(torch.{dtype}, [{self._numbers(found[2])}]{strides})"

    def members(self, graph: ast.ClassDef, path: str) -> list[str]:
        """Lines that give it its subgraphs and constants."""
        lines = []
        inner = {node.name: node for node in graph.body if isinstance(node, ast.ClassDef)}
        for name, node in inner.items():
            lines += [f"vars({path})[{name!r}] = {path}.{name}()", *self.members(node, f"{path}.{name}")]
        for statement in _forward(graph).body:
            if isinstance(statement, ast.AnnAssign) and isinstance(statement.value, ast.Attribute):
                name = statement.value.attr
                if getattr(statement.value.value, "id", "") == "self" and name not in inner:
                    lines.append(f"{path}.{name} = {self.expression(name, statement.annotation)}")
        return lines


def _forward(graph: ast.ClassDef) -> ast.FunctionDef:
    for node in graph.body:
        if isinstance(node, ast.FunctionDef) and node.name == "forward":
            return node
    raise BadProgram(f"the graph at line {graph.lineno} has no forward")


def _program_of_graphs(text: str) -> str:
    try:
        graphs = [node for node in ast.parse(text).body if isinstance(node, ast.ClassDef)]
    except SyntaxError:
        return text  # The load says where.
    inputs = _Inputs(text)
    lines = [f"WRITES_BY_INDEX = {bool(re.search(r'aten.(index_put|index_copy|scatter)', text))}"]
    calls = []
    for number, graph in enumerate(graphs, 1):
        lines += [f"graph{number} = {graph.name}()", *inputs.members(graph, f"graph{number}")]
        arguments = [inputs.expression(p.arg, p.annotation) for p in _forward(graph).args.args[1:]]
        calls.append(
            "(" + "".join(f"{item}, " for item in ([f"graph{number}"] if len(graphs) > 1 else []) + arguments) + ")"
        )
    lines += [f"DYNAMIC = {bool(inputs.symbols)}"]
    lines += LINES_THAT_CAPTURE if re.search(r"\bu\d+\b", text) else []  # It has sizes from data.
    lines += ["fn = graph1"] if len(graphs) == 1 else ["\n\ndef fn(graph, *args):\n    return graph(*args)"]
    return text + FOR_GRAPHS + "\n".join(lines) + f"\n\n\ndef calls():\n    return [{', '.join(calls)}]\n"


def as_program(source: str) -> str:
    """A program stays as it is."""
    if re.search(r"^(def calls\b|calls\s*=)", source, re.MULTILINE):
        return source
    if re.search(r"^def load_args\(", source, re.MULTILINE) and re.search(r"^mod = ", source, re.MULTILINE):
        return source + FOR_A_RUNNABLE + ("\n\nDYNAMIC = True\n" if "reader.symint(" in source else "")
    text = COLOURS.sub("", source).replace("\u00a0", " ")
    text = "\n".join(LOG_PREFIX.sub("", CI_PREFIX.sub("", line)) for line in text.splitlines())
    if not ANNOTATED.search(text):
        return source
    text = re.sub(r"device\(type='\w+'(, index=\d+)?\)", "DEVICE", text)
    return _program_of_graphs("\n".join(_only_the_graphs(text.splitlines())) + "\n")
