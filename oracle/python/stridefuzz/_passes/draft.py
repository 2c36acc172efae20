"""Guesses small programs from the schemas of operators and the trees of patterns."""

from __future__ import annotations

import operator
import random
from typing import Any, Callable

import torch
from torch import Tensor

from .pass_forms import is_a

SHAPES = ([3, 3], [3, 3], [3, 3], [2, 3], [2, 3, 3], [3], [1, 3])


def overloads_of(op: Any) -> list[Any]:
    overloads = [getattr(op, name) for name in op.overloads()] if hasattr(op, "overloads") else [op]

    def takes_tensors(schema: Any) -> bool:
        return not any(slot.is_out for slot in schema.arguments) and any(
            "Tensor" in str(r.type) for r in schema.returns
        )

    return [overload for overload in overloads if takes_tensors(overload._schema)]


class Draft:
    """A program that runs as it is written, so that each guess fits the tensors before it."""

    def __init__(self, rng: random.Random, numbers: list[float], shape: list[int]) -> None:
        """`numbers` are those in the source of what it is to meet."""
        self.graph = torch.fx.Graph()
        self.values: dict[torch.fx.Node, Any] = {}
        self.inputs: list[Tensor] = []
        self._rng = rng
        self._numbers = [0, 1, 2, -1, 0.5, *numbers * 2]
        self._integers = [number for number in numbers if isinstance(number, int)]
        self._shape = shape
        self._named: dict[object, Any] = {}

    def _new_input(self) -> torch.fx.Node:
        shape = self._shape if not self.inputs or self._rng.random() < 0.8 else self._rng.choice(SHAPES)
        self.inputs.append(torch.randint(1, 9, shape) / 2 * torch.tensor([1, -1, 1])[: shape[-1]])
        with self.graph.inserting_before(
            next((node for node in self.graph.nodes if node.op != "placeholder"), None) or self.graph._root
        ):
            node = self.graph.placeholder(f"a{len(self.inputs)}")
        self.values[node] = self.inputs[-1].clone()  # The draft may write to it.
        return node

    def _tensors(self) -> list[torch.fx.Node]:
        return [node for node, value in self.values.items() if isinstance(value, Tensor)]

    def _guess(self, slot: Any, shape: list[int]) -> Any:
        rng = self._rng
        kind = str(getattr(slot, "real_type", slot.type)).replace("Optional", "").replace("SymInt", "int")
        if "List[Tensor]" in kind:
            return [self._new_input() for _ in range(rng.randint(1, 3))]
        if "Tensor" in kind:
            if slot.name == "other" and rng.random() < 0.35:
                return rng.choice(self._numbers)
            return rng.choice(self._tensors()) if self.values and rng.random() < 0.25 else self._new_input()
        if "List[int]" in kind:
            dims = list(range(len(shape)))
            sizes = [shape, shape[::-1], [-1], [1] * len(shape), [1, *shape]]
            return rng.choice([dims, dims[::-1], [0], [-1], dims[-1:]] if "dim" in slot.name else sizes)
        if "int" in kind and self._integers and rng.random() < 0.6:
            return rng.choice(self._integers)
        if "int" in kind:
            return rng.choice([0, 1, -1, *([] if "dim" in slot.name else [2, 3, 2**63 - 1])])
        if "ScalarType" in kind:
            return rng.choice([torch.float32, torch.float64, torch.float16])
        if "bool" in kind:
            return rng.random() < 0.5
        return rng.choice(self._numbers) if "number" in kind or "float" in kind else None

    def call(self, op: Any, given: Callable[[int, Any], Any]) -> torch.fx.Node:
        """`given(place, slot)` is an argument, or `...` to have it guessed."""
        args: list[Any] = []
        keywords = {}
        # People give the first few arguments, and leave the rest out.
        positional = self._rng.randint(1, len(op._schema.arguments))
        for place, slot in enumerate(op._schema.arguments):
            value = given(place, slot)
            if value is ... and slot.has_default_value() and (slot.kwarg_only or place >= positional):
                continue
            if value is ...:
                first = self.values[args[0]] if args and isinstance(args[0], torch.fx.Node) else None
                value = self._guess(slot, self._shape if first is None else list(first.shape))
            if slot.kwarg_only or len(args) < place:
                keywords[slot.name] = value
            else:
                args.append(value)
        return self._append(op, args, keywords)

    def _append(self, target: Any, args: Any, keywords: dict[str, Any]) -> torch.fx.Node:
        values, named = torch.fx.node.map_arg((args, keywords), self.values.__getitem__)
        node = self.graph.call_function(target, tuple(args), keywords)
        self.values[node] = target(*values, **named)
        return node

    def chain(self, operators: list[Any]) -> None:
        """Each operator takes the result of the one before, or now and then the same operand."""
        last: Any = ...
        for op in operators:
            slots = op._schema.arguments
            place = self._rng.choice([0, *(i for i, slot in enumerate(slots) if str(slot.type) == "Tensor")])
            operand = [last] if last is not ... and "List" in str(slots[place].type) else last
            node = self.call(op, lambda i, _, place=place, operand=operand: operand if i == place else ...)  # type: ignore[misc]
            last = node if isinstance(self.values[node], Tensor) else self._append(operator.getitem, (node, 0), {})
            if self._rng.random() < 0.1:
                last = self._tensors()[0]

    def grow(self, pattern: Any, slot: Any = None) -> Any:
        """From a PatternExpr."""
        if isinstance(pattern, (list, tuple)):
            parts = [self.grow(part) for part in pattern]
            return (
                [self._new_input() if part is ... else part for part in parts]
                if "Tensor" in str(slot and slot.type)
                else ...
                if ... in parts
                else parts
            )
        if is_a(pattern, "MultiOutputPattern"):
            return [self.grow(output) for output in pattern.outputs if output is not None]
        if not is_a(pattern, "PatternExpr"):
            return pattern
        key = getattr(pattern, "name", id(pattern))
        if key not in self._named and hasattr(pattern, "fns"):
            self._named[key] = self._grow_call(pattern)
        elif key not in self._named and slot is not None and not is_a(pattern, "Ignored"):
            self._named[key] = self._guess(slot, self._shape)
        return self._named.get(key, ...)

    def _grow_call(self, pattern: Any) -> torch.fx.Node:
        args: tuple[Any, ...] = getattr(pattern, "args", ())
        keywords = getattr(pattern, "kwargs", {})
        if operator.getitem in pattern.fns:
            index = args[1] if isinstance(args[1], int) else 0
            return self._append(operator.getitem, (self.grow(args[0]), index), {})
        named = [
            fn if hasattr(fn, "_schema") else getattr(torch.ops.aten, getattr(fn, "__name__", str(fn)))
            for fn in pattern.fns
            if not hasattr(fn, "overloads")
        ]
        op = self._rng.choice([overload for fn in named for overload in overloads_of(fn)][:3])
        return self.call(
            op, lambda i, slot: self.grow(args[i] if i < len(args) else keywords.get(slot.name, ...), slot)
        )

    def finish(self) -> torch.fx.GraphModule:
        """Nobody returns what an in-place operator gives."""
        unused = [node for node in self._tensors() if node.op != "placeholder" and not node.users]
        self.graph.output(tuple(node for node in unused if not node.is_impure()))
        return torch.fx.GraphModule(torch.nn.Module(), self.graph)
