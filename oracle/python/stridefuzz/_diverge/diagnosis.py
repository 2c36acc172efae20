"""From a call of a graph that differs from eager, to the operator at fault and a short script that shows it."""

from __future__ import annotations

import contextlib
import itertools
import linecache
import os
import time
from typing import Any, Callable, Iterator, Sequence, TypedDict

import torch
from torch.fx import Node

from .._observe.replicas import generators_kept
from .._program.program import tensors_in
from . import first, pieces
from .backends import Backend, named
from .graph_call import GraphCall, Modes, coarsest_rounding
from .outcome import rounding_of, typical_size
from .pieces import CannotCut, Piece

INPUTS = "inputs.pt"
MOST_SUSPECTS = 4
LEAST_SECONDS = 15  # For the search among parts of the graph. Otherwise it gets what the compilation took.
TIMES_ROUNDING = 4

# The last lines of a script. Each line of a finding counts, so they are dense.
RUN = """

def run(f):
    (args,) = calls()
    tensors = [*{call}, *args]
"""
RETURNS = {
    "values": "    return tensors\n",
    "gradients": """    roots = [t for t in tensors if t.grad_fn]
    torch.autograd.backward(roots, [(torch.arange(t.numel()) % 5 + 1).view(t.shape).to(t) for t in roots])
    return [torch.zeros_like(t) if t.grad is None else t.grad for t in args if t.is_leaf]
""",
    "relations": """    storages, objects = [t.untyped_storage().data_ptr() for t in tensors], [id(t) for t in tensors]
    bases = [id(t if t._base is None else t._base) for t in tensors]
    firsts = [list(map(kind.index, kind)) for kind in (storages, objects, bases)]
    layouts = [(t.stride(), t.storage_offset(), t._version > 0) for t in args]
    return tensors, firsts, [t.requires_grad for t in tensors], layouts
""",
}
MAIN = """

if __name__ == "__main__":
{setup}    torch.testing.assert_close(run(torch.compile(fn, {keywords})), run(fn), equal_nan=True{tolerance})
"""

_numbers = itertools.count()


class Divergence(TypedDict):
    module: str
    operation: str
    line: str
    sentence: str
    program: str  # With `fn` and `calls`, or "" if no piece shows it.
    script: str  # The same, with a comparison for when it is run.
    inputs: str  # A file that they need beside them, or "".


class _Stop(Exception):
    pass


def _piece_of(call: GraphCall, nodes: Sequence[Node]) -> Piece:
    """With the values that eager gives its inputs."""
    found: list[Piece] = []

    class UpTo(torch.fx.Interpreter):  # type: ignore[misc]
        def run_node(self, node: Node) -> Any:
            if node is not nodes[0]:
                return super().run_node(node)
            found.append(
                pieces.cut(
                    nodes,
                    lambda used: self.env[used] if used in self.env else self.fetch_attr(used.target),
                    Modes.now(),
                )
            )
            raise _Stop

    with call.again() as args, contextlib.suppress(_Stop):
        interpreter = UpTo(call.module, garbage_collect_values=False)
        interpreter.extra_traceback = False
        interpreter.run(*args)
    return found[0]


def whole_graph(call: GraphCall, file: str) -> str:
    """As a program, whose inputs are in `file`."""
    piece = _piece_of(call, pieces.computing_nodes(call.module))
    return piece.program(pieces.exact_inputs(piece, file))


class Diagnosis:
    def __init__(self, call: GraphCall, backend: Backend, kind: str, folder: str) -> None:
        """`kind` is one of RETURNS."""
        self._call = call
        self._backend = named(backend)
        self._kind = kind
        self._inputs = os.path.join(folder, INPUTS)
        self._rounding = coarsest_rounding(call.module)

    def _script_if_it_fails(self, program: str) -> str:
        text = (
            program
            + RUN.format(call="CALLER(f, *args)" if "def CALLER" in program else "f(*args)")
            + RETURNS[self._kind]
        )
        file = f"<piece {next(_numbers)}>"
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
        names: dict[str, Any] = {"__name__": "piece", "__file__": self._inputs}
        options = {"options": self._backend.options} if self._backend.options else {}
        with generators_kept(), Modes(True, False, ((False, torch.bfloat16),) * 2).entered():
            exec(compile(text, file, "exec", dont_inherit=True), names)
            right = names["run"](names["fn"])
            given = names["run"](torch.compile(names["fn"], backend=self._backend.function, **options))
        floats = [tensor for tensor in tensors_in(right) if rounding_of(tensor.dtype)]
        relative = float(f"{TIMES_ROUNDING * max([self._rounding, *(rounding_of(t.dtype) for t in floats)]):.1g}")
        absolute = float(f"{relative * max(map(typical_size, floats), default=0):.1g}")
        try:
            torch.testing.assert_close(given, right, equal_nan=True, rtol=relative, atol=absolute)
        except AssertionError:
            setup, keywords = self._backend.in_a_script()
            lines = "".join(f"    {line}\n" for line in setup)
            return text + MAIN.format(setup=lines, keywords=keywords, tolerance=f", rtol={relative}, atol={absolute}")
        return ""

    def _programs_of(self, piece: Piece, focus: dict[int, int], is_exact: bool) -> Iterator[Callable[[], str]]:
        """The smallest first."""
        shapes = [
            t.shape
            for t in tensors_in([list(piece.inputs.values()), [n.meta.get("example_value") for n in piece.nodes]])
        ]
        sizes = pieces.smaller_sizes(shape for shape in shapes if all(type(size) is int for size in shape))
        with_gradients = self._kind == "gradients"
        if not is_exact and self._kind != "relations":
            yield lambda: piece.program(pieces.corners(piece, sizes, focus, with_gradients), sizes)
            yield lambda: piece.program(pieces.likenesses(piece, {}, with_gradients))
        yield lambda: piece.program(pieces.exact_inputs(piece, self._inputs))

    def _shown_by(self, nodes: Sequence[Node], focus: dict[int, int], is_exact: bool = False) -> tuple[str, str] | None:
        """A program and its script."""
        with contextlib.suppress(CannotCut):
            for write in self._programs_of(_piece_of(self._call, nodes), focus, is_exact):
                with contextlib.suppress(Exception):  # Smaller sizes may not fit together.
                    program = write()
                    if script := self._script_if_it_fails(program):
                        return program, script
        return None

    def _smallest_part(self, seconds: float) -> Sequence[Node]:
        """For a fault that takes several operators, as in a pattern or a fusion. Each trial is a compilation."""
        deadline = time.monotonic() + max(seconds, LEAST_SECONDS)
        nodes = pieces.computing_nodes(self._call.module)
        step = len(nodes) // 2
        while step > 0 and time.monotonic() < deadline:
            parts = (part for part in (nodes[:-step], nodes[step:]) if self._shown_by(part, {}, is_exact=True))
            shorter = next(parts, None)
            nodes, step = (shorter, min(step, len(shorter) // 2)) if shorter else (nodes, step // 2)
        return nodes

    def divergence(self, seconds_to_compile: float) -> Divergence:
        suspect = None
        search = first.in_the_backward if self._kind == "gradients" else first.in_the_forward
        with contextlib.suppress(Exception):  # A backend need not take the graph with its probes.
            suspect = None if self._kind == "relations" else search(self._call, self._backend.compile, self._rounding)
        candidates = suspect.nodes[:MOST_SUSPECTS] if suspect else []
        for node in candidates:
            if shown := self._shown_by(_with_its_source(node), suspect.focus if suspect else {}):
                return self._describe([node], *shown)
        part = self._smallest_part(seconds_to_compile)
        shown = self._shown_by(part, {})
        return self._describe(candidates[:1] or (part if shown else []), *(shown or ("", "")))

    def _describe(self, nodes: Sequence[Node], program: str, script: str) -> Divergence:
        origins = [pieces.origin_of(node) for node in nodes]
        module = ".".join(os.path.commonprefix([module.split(".") for module, _ in origins]))
        operators = list(dict.fromkeys(map(pieces.operator_of, nodes)))
        is_short = 0 < len(operators) <= MOST_SUSPECTS
        operation, line = (", ".join(operators), origins[-1][1]) if is_short else ("", "")
        parts = [f"{what} {name}" for what, name in (("module", module), ("operator", operation)) if name]
        side = "backward" if self._kind == "gradients" else "forward"
        return {
            "module": module,
            "operation": operation,
            "line": line,
            "sentence": f"It begins in the {side}, in {', '.join(parts)}{f', at {line}' * bool(line)}" * bool(parts),
            "program": program,
            "script": script,
            "inputs": self._inputs if INPUTS in program else "",
        }


def _with_its_source(node: Node) -> list[Node]:
    """A node that picks from a tuple computes nothing by itself."""
    source = node.args[0] if node.args else None
    is_picked = isinstance(source, Node) and isinstance(source.meta.get("example_value"), (tuple, list))
    return [source, node] if is_picked and pieces.operator_of(node) == pieces.operator_of(source) else [node]
