"""Puts a pass at its place in a backend. It needs only torch, since a gate's repro.py includes it."""

import importlib
from typing import Any, Callable

HOOKS = {
    "pre-grad": "pre_grad_custom_pass",
    "joint": "joint_custom_post_pass",
    "post-grad": "post_grad_custom_post_pass",
}


def hook_into_inductor(run: Callable[[Any, bool], None], stage: str, spec: str) -> None:
    """It follows Inductor's own passes of that stage. One of those precedes them, or it would find nothing to do."""

    def call(_: object, graph: Any, is_inference: object = None) -> None:
        has_tangents = any(node.name.startswith("tangents") for node in graph.nodes)
        run(graph, not has_tangents if is_inference is None else bool(is_inference))

    config = importlib.import_module("torch._inductor.config")
    aware = getattr(
        getattr(importlib.import_module("torch._inductor"), "custom_graph_pass", None),
        "CustomInferenceAwareGraphPass",
        object,
    )
    hook = type("Gated", (aware,), {"__call__": call, "uuid": lambda _: None})()
    setting = HOOKS[stage or "post-grad"]
    setattr(
        config, setting.replace("_post_pass", "_pre_pass") if spec.startswith("torch._inductor.") else setting, hook
    )


def aot_eager_with(run: Callable[[Any, bool], None]) -> Callable[..., object]:
    aot_autograd = importlib.import_module("torch._dynamo.backends.common").aot_autograd
    functorch = importlib.import_module("functorch.compile")

    def compiler(is_inference: bool) -> Callable[..., object]:
        def compile_graph(module: Any, _inputs: object) -> object:
            run(module.graph, is_inference)
            module.graph.lint()
            module.recompile()
            return functorch.make_boxed_func(module.forward)

        return compile_graph

    inference = {"inference_compiler": compiler(True)}
    if importlib.import_module("torch").__version__.startswith("2.0"):
        inference = {}
    return lambda module, inputs: aot_autograd(
        fw_compiler=compiler(False),
        partition_fn=functorch.min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
        **inference,
    )(module, inputs)
