"""A user's pass under the gate: it can be switched off, and it tells what it has done to each graph."""

from __future__ import annotations

import functools
import sys
import types

import torch

from .._program.loading import load_named
from .._program.program import BadUsage
from .pass_forms import AdaptedPass, UnknownForm, adapt
from .pass_hooks import aot_eager_with, hook_into_inductor

_adapt_once = functools.lru_cache(maxsize=None)(adapt)  # A factory may define operators.


def load_pass(spec: str) -> AdaptedPass:
    given = load_named(spec, "pass")
    try:
        return _adapt_once(given) if isinstance(given, (type, types.FunctionType)) else adapt(given)
    except UnknownForm as error:
        raise BadUsage(f"cannot call {spec}: {error}") from None


class FxPass:
    def __init__(self, spec: str) -> None:
        self.spec = spec
        self.adapted = load_pass(spec)
        self.misuse = ""  # It has turned out to be of no known form after all.
        self.is_in_inductor = False
        self.begin(enabled=False)

    def begin(self, enabled: bool, only_rebuilds: bool = False) -> None:
        """With `only_rebuilds`, a pass that is off replaces each node by its own copy."""
        self._enabled = enabled
        self._only_rebuilds = only_rebuilds
        self.changed_graphs = 0
        self.graph_log = ""  # The graphs that it changed or raised on, before and after.

    def __call__(self, graph: torch.fx.Graph, is_inference: bool) -> None:
        if not self._enabled:
            for node in [node for node in graph.nodes if self._only_rebuilds and node.op == "call_function"]:
                with graph.inserting_before(node):
                    node.replace_all_uses_with(graph.node_copy(node))
                graph.erase_node(node)
            return
        before = str(graph)
        earlier = self.graph_log
        self.graph_log += f"Before the pass:\n{before}\n"
        print(f"Before the pass:\n{before}", file=sys.stderr, flush=True)  # All that a crash leaves.
        try:
            self.adapted.run(graph, is_inference)
        except SystemExit as error:
            raise RuntimeError(f"the pass calls exit({error.code})") from error
        except UnknownForm as error:
            self.misuse = f"cannot call {self.spec}: {error}"
            raise
        after = str(graph)
        self.changed_graphs += after != before
        self.graph_log = earlier if after == before else self.graph_log + f"After the pass:\n{after}\n"

    def in_backend(self, backend: object, stage: str) -> object:
        if backend == "aot_eager":
            return aot_eager_with(self)
        hook_into_inductor(self, stage, self.spec)
        self.is_in_inductor = True
        return backend
