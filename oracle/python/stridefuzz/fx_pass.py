"""A user's pass, run on AOTAutograd's functional graphs."""

from __future__ import annotations

import importlib
import sys
from typing import Any, Callable

import torch


class FxPass:
    def __init__(self, function: Callable[..., object]) -> None:
        self._function: Any = function() if isinstance(function, type) else function
        self.begin(enabled=False)

    def begin(self, enabled: bool) -> None:
        self._enabled = enabled
        self.changed_graphs = 0
        self.story = ""  # The graphs that it changed or raised on, before and after.

    def __call__(self, graph: torch.fx.Graph) -> None:
        if not self._enabled:
            return
        before = str(graph)
        earlier = self.story
        self.story += f"Before the pass:\n{before}\n"
        print(f"Before the pass:\n{before}", file=sys.stderr, flush=True)  # All that a crash leaves.
        try:
            self._function(graph)
        except SystemExit as error:
            raise RuntimeError(f"the pass calls exit({error.code})") from error
        after = str(graph)
        self.changed_graphs += after != before
        self.story = earlier if after == before else self.story + f"After the pass:\n{after}\n"
        graph.lint()

    def in_backend(self, name: str) -> object:
        """Inductor takes it as its custom post-grad pass. Otherwise it is all that aot_eager does."""
        if name == "inductor":
            config: Any = importlib.import_module("torch._inductor.config")
            config.post_grad_custom_post_pass = lambda graph: self(graph)
            return name
        aot_autograd = importlib.import_module("torch._dynamo.backends.common").aot_autograd
        functorch = importlib.import_module("functorch.compile")

        def run_pass(module: torch.fx.GraphModule, _inputs: object) -> object:
            self(module.graph)
            module.recompile()
            return functorch.make_boxed_func(module.forward)

        return lambda module, inputs: aot_autograd(
            fw_compiler=run_pass,
            partition_fn=functorch.min_cut_rematerialization_partition,
            keep_inference_input_mutations=True,
        )(module, inputs)
