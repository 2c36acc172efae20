"""ExecuTorch: lowering to the Edge dialect, memory planning, and the portable runtime."""

import importlib
from typing import Any


def lowered(program: Any) -> Any:
    return importlib.import_module("executorch.exir").to_edge(program)


class Adapter:
    """A method copies its inputs into planned memory, so a write does not reach the caller's."""

    promises = ("state",)
    declines = ("complex", "custom-op")
    devices = ("cpu",)
    needs = ("executorch",)
    slow_imports = ("executorch.exir",)
    unsupported = (
        r"Operator torch\._ops\.(\w+\.\w+)\S* is not in Core ATen opset",
        r"Unsupported control flow operator: (\w+)",
        r"(?s)taking Tensor inputs with mismatched dtypes:.*?EdgeOpOverload: (\w+\.\w+)",
        r"Missing out variants: \{'([\w:]+)",
        r"kernel '([\w:]+)\S*' not found",
        r"Unhandled dtype \w+ for ([\w:]+)",
    )
    stages = (("lowering to the Edge dialect", lambda program: lowered(program).exported_program().module()),)
    last_stage = "memory planning, or the portable runtime"

    def __call__(self, program: Any) -> Any:
        exir = importlib.import_module("executorch.exir")
        # Without this pass, a buffer that is written starts out undefined.
        initialize = importlib.import_module("executorch.exir.passes.init_mutable_pass").InitializedMutableBufferPass
        data = lowered(program).to_executorch(exir.ExecutorchBackendConfig(passes=[initialize([""])])).buffer
        method = importlib.import_module("executorch.runtime").Runtime.get().load_program(data).load_method("forward")
        count = len(program.graph_signature.user_outputs)
        # The inputs that it has written come first.
        return lambda *inputs: method.execute(inputs)[::-1][:count][::-1]
