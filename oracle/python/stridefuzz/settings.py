"""What no verdict may depend on: the user's caches and switches, and the programs that ran before."""

from __future__ import annotations

import importlib

import torch

OUT_OF_REACH = 1_000_000
# Each is set only in the releases that have it.
PINNED = {
    "torch._dynamo.config": {
        "capture_scalar_outputs": True,
        "capture_dynamic_output_shape_ops": True,
        "suppress_errors": False,
        "disable": False,
        "cache_size_limit": OUT_OF_REACH,
        "accumulated_cache_size_limit": OUT_OF_REACH,
        "recompile_limit": OUT_OF_REACH,
        "accumulated_recompile_limit": OUT_OF_REACH,
        "automatic_dynamic_local_pgo": False,
        "automatic_dynamic_remote_pgo": False,
        "caching_precompile": False,
    },
    "torch._functorch.config": {"enable_autograd_cache": False, "enable_remote_autograd_cache": False},
    "torch._inductor.config": {"fx_graph_cache": False, "fx_graph_remote_cache": False},
}


def pin_settings() -> None:
    """Before each program, since a program or a backend may have changed them as it loaded."""
    for name, values in PINNED.items():
        config = importlib.import_module(name)
        for key, value in values.items():
            if getattr(config, key, value) != value:
                setattr(config, key, value)
    fake_mode = torch._subclasses.fake_tensor.FakeTensorMode
    if hasattr(fake_mode, "cache_clear"):
        fake_mode.cache_clear()


class GraphRuns:
    """Counts the runs of what backends have returned. Dynamo's own counters know only of compilations."""

    def __init__(self) -> None:
        self.count = 0
        output_graph = importlib.import_module("torch._dynamo.output_graph").OutputGraph
        call_backend = output_graph.call_user_compiler

        def call_user_compiler(*args: object, **kwargs: object) -> object:
            compiled = call_backend(*args, **kwargs)

            def counted(*inputs: object) -> object:
                self.count += 1
                return compiled(*inputs)

            return counted

        output_graph.call_user_compiler = call_user_compiler
