"""Inductor up to its last FX pass, with the graph then interpreted: no lowering, and no C++ to build.

It is about as fast as aot_eager, and shows most of Inductor's bugs. It also has false alarms, so what fails here counts
only once it fails in the real Inductor. It uses private interfaces, which PyTorch has had since 2.6.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, Callable, Sequence

import torch
from torch.fx import GraphModule

from .._torch_internals import INDUCTOR_PASSES, OUTPUT_STRIDES, is_inductors

NAME = "inductor_passes"


class _Interpreter(torch.fx.Interpreter):  # type: ignore[misc]
    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        """Inductor reads the results of in-place operators that return nothing in eager."""
        result = target(*args, **kwargs)
        return args[0] if result is None and "_foreach_" in str(target) else result


def interpret(module: GraphModule, inputs: list[Any]) -> Any:
    interpreter = _Interpreter(module)
    interpreter.extra_traceback = False
    return interpreter.run(*inputs)


def _as_kernels_would(module: GraphModule, inputs: list[Any]) -> Any:
    """They make no views that autograd knows of, and move no version counters."""
    with INDUCTOR_PASSES.below_autograd():
        return interpret(module, inputs)


@functools.lru_cache(maxsize=None)
def _output_code_class() -> Any:
    def call(self: Any, inputs: list[Any]) -> Any:
        arguments = list(inputs)
        inputs.clear()
        return self.run(arguments)

    members = {"__call__": call, "post_compile": lambda *_: None}
    return dataclasses.make_dataclass("Interpreted", ["run"], bases=(INDUCTOR_PASSES.OutputCode,), namespace=members)


def output_code(run: Callable[[list[Any]], Any]) -> Any:
    code = _output_code_class()(run)
    code._boxed_call = True  # On the instance, since the wrapper of a backward copies only its attributes.
    return code


def run_post_grad_passes(module: GraphModule, inputs: Sequence[Any], is_inference: bool) -> None:
    def unless_inductors(apply: Callable[..., object], entry: Any, *match: object) -> None:
        """What these put into the graph can only be lowered."""
        if not is_inductors(entry.handler):
            apply(entry, *match)

    INDUCTOR_PASSES.view_to_reshape(module)
    with torch.no_grad():
        fake_mode = INDUCTOR_PASSES.propagate_fake_tensors(module, inputs)
    if OUTPUT_STRIDES.is_present():
        OUTPUT_STRIDES.record(module)
    with INDUCTOR_PASSES.set_fake_mode(fake_mode), INDUCTOR_PASSES.wrap("apply_lowering", unless_inductors):
        INDUCTOR_PASSES.run_post_grad(module, is_inference=is_inference)


def backend_with(inner_compile: Callable[..., Any]) -> Callable[..., Any]:
    """`inner_compile` gets each forward and backward graph, as the joint passes and the partitioner leave it."""
    return lambda module, inputs: INDUCTOR_PASSES.compile_fx(module, inputs, inner_compile=inner_compile)


def _inner_compile(module: GraphModule, inputs: Sequence[Any], is_inference: bool = False, **_: object) -> Any:
    run_post_grad_passes(module, inputs, is_inference)
    return output_code(functools.partial(_as_kernels_would, module))


backend = backend_with(_inner_compile)
