"""Finds out what a program's `after` does to the backward that follows it."""

from __future__ import annotations

import contextlib
from typing import Any, Iterable, Iterator

import torch
from torch import Tensor

from .measure import has_history, version_of


def nodes_behind(tensors: Iterable[object]) -> Iterator[Any]:
    """Each node of their history once, depth first."""
    pending = [tensor.grad_fn for tensor in tensors if isinstance(tensor, Tensor) and has_history(tensor)]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending.extend(following for following, _ in node.next_functions)
            yield node


class _WatchedEngine:
    def __init__(self, engine: Any, effects: AfterEffects) -> None:
        self._engine = engine
        self._effects = effects

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def run_backward(self, roots: Any, tangents: Any, keep_graph: bool, *more: Any, **options: Any) -> Any:
        frees = not keep_graph and not self._effects.history.isdisjoint(nodes_behind(roots))
        result = self._engine.run_backward(roots, tangents, keep_graph, *more, **options)
        self._effects.has_freed |= frees
        self._effects.has_differentiated = True
        return result


class AfterEffects:
    """A target's backward may raise only for what `after` has really done to the call's tensors."""

    def __init__(self, tensors: list[Tensor]) -> None:
        self._versions = [(tensor, version_of(tensor)) for tensor in tensors]
        self.history = {node for node in nodes_behind(tensors) if not hasattr(node, "variable")}
        self.has_freed = False
        self.has_differentiated = False

    @property
    def has_written(self) -> bool:
        return any(version_of(tensor) != version for tensor, version in self._versions)

    @property
    def has_only_written(self) -> bool:
        """Then the gradients that the call has without `after` are still the right ones."""
        now = {node for node in nodes_behind(tensor for tensor, _ in self._versions) if not hasattr(node, "variable")}
        views = {tensor.grad_fn for tensor, _ in self._versions if tensor._base is not None and has_history(tensor)}
        return not self.has_differentiated and now - views <= self.history

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        variable: Any = torch.autograd.Variable
        engine = variable._execution_engine
        variable._execution_engine = _WatchedEngine(engine, self)
        try:
            yield
        finally:
            variable._execution_engine = engine
