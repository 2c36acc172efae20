"""Compilers that say what they promise and what they take."""

import torch

aten = torch.ops.aten


class Unsupported(Exception):
    pass


class FlipsNothing:
    """It has no neg, and gets flip wrong."""

    operators = ("flip", "neg", "add_.Tensor")
    declines = (torch.float16, "zero-size")
    last_stage = "its kernels"

    def __call__(self, program):
        module = program.module()
        for node in module.graph.nodes:
            if "neg" in str(node.target):
                raise Unsupported("aten.neg")
            if node.target is aten.flip.default:
                node.args = (node.args[0], [])
        module.recompile()
        return module


class Mistyped(FlipsNothing):
    promises = ("input-write",)


class Absent(FlipsNothing):
    needs = ("a_package_that_nobody_has",)


def copies_its_results(module, _inputs):
    if any("neg" in str(node.target) for node in module.graph.nodes):
        raise Unsupported("aten.neg")
    return lambda *inputs: [result.clone() for result in module(*inputs)]


copies_its_results.promises = ("input-writes",)
