"""aot_eager with one planted fault each."""

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

aten = torch.ops.aten


def swap(old, new):
    def compiler(gm, _):
        for node in gm.graph.nodes:
            if node.target is old:
                node.target, node.kwargs = new, {}
        gm.recompile()
        return make_boxed_func(gm.forward)

    return lambda gm, inputs: aot_autograd(fw_compiler=compiler, keep_inference_input_mutations=True)(gm, inputs)


sound = swap(None, None)
wrong_backward = swap(aten.gelu_backward.default, aten.silu_backward.default)
wrong_forward = swap(aten.gelu.default, aten.relu.default)
