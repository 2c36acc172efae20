"""Imports checkpoints, nested compile regions and control flow as helpers.

Each of PyTorch's functions for them gets a stand-in. That traces the user's functions once, into blocks of their own,
and computes the result in plain Python.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from typing import Any, Callable, Iterator

import torch
from torch import Tensor

from .._program.program import tensors_in
from .._torch_internals import REGIONS
from .case_text import Block, CannotKeep, Text
from .trace import Recorder

Function = Callable[..., Any]


@dataclasses.dataclass
class Helper:
    block: Block
    operands: int
    captured: list[Tensor]  # It grows until all the helpers of its statement are traced.
    results: list[Text]

    def text(self, name: str) -> str:
        parameters = [f"p{i}" for i in range(self.operands)] + [f"c{i}" for i in range(len(self.captured))]
        return self.block.text(f"def {name}({', '.join(parameters)}):", self.results)


class Regions:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._helpers: list[Helper] = []

    def definitions(self) -> str:
        return "".join(helper.text(f"helper{number}") + "\n" for number, helper in enumerate(self._helpers))

    def _outline(self, run: Callable[[], object], operands: list[Tensor], captured: list[Tensor]) -> tuple[Text, Any]:
        """The helper's name, and what it has returned. The helpers of one statement share `captured`."""
        with self._recorder.outlining(operands, captured) as block:
            returned = run()
            results = [self._recorder.name(tensor) for tensor in tensors_in(returned)]
        self._helpers.append(Helper(block, len(operands), captured, results))
        return Text(f"helper{len(self._helpers) - 1}"), returned

    def _invoke(self, wrapper: str, function: Function, *args: object, **kwargs: object) -> object:
        operands: list[Tensor] = tensors_in([args, kwargs])
        captured: list[Tensor] = []
        helper, returned = self._outline(lambda: function(*args, **kwargs), operands, captured)
        *earlier, latest = (each.text("") for each in self._helpers)
        if latest in earlier:  # A compiler reuses a region only if it is the same function.
            self._helpers.pop()
            helper = Text(f"helper{earlier.index(latest)}")
        self._recorder.add_construct("invoke", [helper, *operands, *captured], returned, f' @as="{wrapper}"')
        return returned

    def custom_operator(self, kernel: Function, *args: object, **kwargs: object) -> object:
        """A case's custom operator has no gradient, so one that needs it becomes a module."""
        needs_grad = any(tensor.requires_grad for tensor in tensors_in([args, kwargs]))
        return self._invoke("module" if needs_grad else "custom_op", kernel, *args, **kwargs)

    def _checkpoint(self, function: Function, *args: object, use_reentrant: object = None, **kwargs: object) -> object:
        if use_reentrant is not False or kwargs:
            raise CannotKeep("a checkpoint that is reentrant or has options")
        return self._invoke("checkpoint", function, *args)

    def _cond(self, pred: Any, true_fn: Function, false_fn: Function, operands: Any = ()) -> object:
        tensors: list[Tensor] = tensors_in(operands)
        captured: list[Tensor] = []
        if_true, first = self._outline(lambda: true_fn(*operands), tensors, captured)
        if_false, second = self._outline(lambda: false_fn(*operands), tensors, captured)
        with self._recorder.pause():
            returned = first if pred else second
        self._recorder.add_construct("cond", [pred, if_true, if_false, tensors + captured], returned)
        return returned

    def _while_loop(self, cond_fn: Function, body_fn: Function, carried_inputs: Any) -> object:
        carried: list[Tensor] = list(carried_inputs)
        captured: list[Tensor] = []
        with self._recorder.pause():
            values = [tensor.clone() for tensor in carried]  # The functions may also capture what is carried.
        goes_on, _ = self._outline(lambda: cond_fn(*values), values, captured)
        step, _ = self._outline(lambda: body_fn(*values), values, captured)
        with self._recorder.pause():
            while cond_fn(*values):
                values = body_fn(*values)
        self._recorder.add_construct("while_loop", [goes_on, step, carried, captured], values)
        return tuple(values)

    def _scan(self, combine_fn: Function, init: Tensor, xs: Tensor) -> object:
        captured: list[Tensor] = []
        with self._recorder.pause():
            rows = xs.unbind()
        step, _ = self._outline(lambda: combine_fn(init, rows[0]), [init, rows[0]], captured)
        with self._recorder.pause():
            carry, results = init, []
            for row in rows:
                carry, result = combine_fn(carry, row)
                results.append(result)
            returned = carry, torch.stack(results)
        self._recorder.add_construct("scan", [step, init, xs, captured], returned)
        return returned

    def _vmap(self, function: Function, xs: Tensor) -> object:
        captured: list[Tensor] = []
        with self._recorder.pause():
            rows = xs.unbind()
        helper, _ = self._outline(lambda: function(rows[0]), [rows[0]], captured)
        with self._recorder.pause():
            returned = torch.stack([function(row) for row in rows])
        self._recorder.add_construct("vmap", [helper, xs, captured], returned)
        return returned

    @contextlib.contextmanager
    def standing_in(self, names: dict[str, Any]) -> Iterator[None]:
        """`names` are the program's globals. A call in a form that a stand-in lacks raises TypeError."""
        stand_ins: dict[str, Function] = {
            "checkpoint": self._checkpoint,
            "cond": self._cond,
            "while_loop": self._while_loop,
            "scan": self._scan,
            "vmap": lambda function: functools.partial(self._vmap, function),
            "nested_compile_region": functools.partial(self._invoke, "nested_compile_region"),
        }
        with contextlib.ExitStack() as stack:
            for region in filter(REGIONS.find, stand_ins):
                home, name = REGIONS.place_of(region)
                original = getattr(home, name)
                for namespace in (vars(home), vars(torch), names):
                    for key in [key for key, value in namespace.items() if value is original]:
                        namespace[key] = stand_ins[region]
                        stack.callback(namespace.__setitem__, key, original)
            yield
