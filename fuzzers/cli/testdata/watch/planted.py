"""Backends that get one operator wrong, in the forward or in the backward."""

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

aten = torch.ops.aten


def _right(module, _inputs):
    return make_boxed_func(module.forward)


def _scaling(operator):
    def compile_graph(module, inputs):
        for node in [node for node in module.graph.nodes if getattr(node.target, "overloadpacket", None) is operator]:
            value = next(iter(node.users)) if isinstance(node.meta["val"], tuple) else node
            with module.graph.inserting_after(value):
                wrong = module.graph.call_function(aten.mul.Scalar, (value, 1.02))
            value.replace_all_uses_with(wrong, lambda user, wrong=wrong: user is not wrong)
        module.recompile()
        return _right(module, inputs)

    return compile_graph


def in_the_forward(operator):
    return aot_autograd(fw_compiler=_scaling(operator), bw_compiler=_right)


def in_the_backward(operator):
    return aot_autograd(fw_compiler=_right, bw_compiler=_scaling(operator))


gelu = in_the_forward(aten.gelu)
softmax = in_the_forward(aten._softmax)
layer_norm_backward = in_the_backward(aten.native_layer_norm_backward)


def drops_clones(module, _inputs):
    for node in [node for node in module.graph.nodes if node.target == "clone"]:
        node.replace_all_uses_with(node.args[0])
    module.recompile()
    return module.forward
