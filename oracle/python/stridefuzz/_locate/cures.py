"""Switches that may make a failure go away. Those that do are a signature of its cause, and not its place."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, Callable, ContextManager, NamedTuple
from unittest import mock

from .._compilers.settings import owner_of


class Switch(NamedTuple):
    name: str
    turn: Callable[[], ContextManager[object]]
    needs: str = ""  # It can matter only for a program with this in its source.


def _setting(config: str, key: str, value: object, needs: str = "") -> Switch:
    def turn() -> ContextManager[object]:
        if owner_of(config, key) is None:
            return contextlib.nullcontext()
        patch: ContextManager[object] = importlib.import_module(f"torch._{config}.config").patch({key: value})
        return patch

    return Switch(f"{key}={value!r}", turn, needs)


def _aot_autograd_with(**keywords: object) -> ContextManager[object]:
    owner = importlib.import_module("torch._dynamo.backends.common")
    aot_module = owner.aot_module_simplified
    return mock.patch.object(
        owner, "aot_module_simplified", lambda *a, **given: aot_module(*a, **{**given, **keywords})
    )


def _default_partition() -> ContextManager[object]:
    return _aot_autograd_with(partition_fn=importlib.import_module("functorch.compile").default_partition)


def _realizing_everything() -> ContextManager[object]:
    lowering = importlib.import_module("torch._inductor.graph").GraphLowering
    box = importlib.import_module("torch._inductor.ir").TensorBox
    run_node = lowering.run_node

    def run_and_realize(self: Any, node: Any) -> Any:
        result = run_node(self, node)
        if isinstance(result, box):
            result.realize()
        return result

    return mock.patch.object(lowering, "run_node", run_and_realize)


OF_AOT_AUTOGRAD = (
    _setting("functorch", "view_replay_for_aliased_outputs", False),
    Switch("keep_inference_input_mutations=False", lambda: _aot_autograd_with(keep_inference_input_mutations=False)),
    Switch("partition_fn=default_partition", _default_partition, needs="requires_grad"),
    _setting("inductor", "enable_auto_functionalized_v2", False, needs="custom_op"),
)
OF_CODE_GENERATION = (
    _setting("inductor", "max_fusion_size", 1),
    _setting("inductor", "inplace_buffers", False),
    _setting("inductor", "layout_optimization", False, needs="conv"),
    _setting("inductor", "pattern_matcher", False),
    _setting("inductor", "disabled_passes", "reinplace_inplaceable_ops"),
    _setting("functorch", "donated_buffer", False, needs="requires_grad"),
    Switch("realizing every value", _realizing_everything),
)
