"""Switches that may make a failure go away. Those that do are a signature of its cause, and not its place."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, Callable, ContextManager, NamedTuple

from .._torch_internals import AOT_AUTOGRAD, CURING, LOWERING


class Switch(NamedTuple):
    name: str
    turn: Callable[[], ContextManager[object]]
    needs: str = ""  # It can matter only for a program with this in its source.


def _setting(key: str, needs: str = "") -> Switch:
    def turn() -> ContextManager[object]:
        found = CURING.find(key)
        patch: ContextManager[object] = found[0].patch({key: CURING.values[key]}) if found else contextlib.nullcontext()
        return patch

    return Switch(f"{key}={CURING.values[key]!r}", turn, needs)


def _aot_autograd_with(**keywords: object) -> ContextManager[object]:
    return AOT_AUTOGRAD.wrap("compile_module", lambda original, *a, **given: original(*a, **{**given, **keywords}))


def _default_partition() -> ContextManager[object]:
    return _aot_autograd_with(partition_fn=importlib.import_module("functorch.compile").default_partition)


def _realizing_everything() -> ContextManager[object]:
    box = LOWERING.TensorBox

    def run_and_realize(run_node: Any, lowering: Any, node: Any) -> Any:
        result = run_node(lowering, node)
        if isinstance(result, box):
            result.realize()
        return result

    return LOWERING.wrap("run_node", run_and_realize)


OF_AOT_AUTOGRAD = (
    _setting("view_replay_for_aliased_outputs"),
    Switch("keep_inference_input_mutations=False", lambda: _aot_autograd_with(keep_inference_input_mutations=False)),
    Switch("partition_fn=default_partition", _default_partition, needs="requires_grad"),
    _setting("enable_auto_functionalized_v2", needs="custom_op"),
)
OF_CODE_GENERATION = (
    _setting("max_fusion_size"),
    _setting("inplace_buffers"),
    _setting("layout_optimization", needs="conv"),
    _setting("pattern_matcher"),
    _setting("disabled_passes"),
    _setting("donated_buffer", needs="requires_grad"),
    Switch("realizing every value", _realizing_everything),
)
