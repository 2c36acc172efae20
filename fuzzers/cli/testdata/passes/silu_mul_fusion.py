"""A sound fusion of silu(a) * b, and one whose kernel is wrong for some layouts."""

import torch
import torch.nn.functional as F
from torch._inductor.pattern_matcher import PatternMatcherPass, fwd_only, register_replacement


@torch.library.custom_op("mine::silu_mul", mutates_args=())
def silu_mul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (F.silu(a) * b).contiguous()


@silu_mul.register_fake
def _(a, b):
    return (a * b).contiguous()


@torch.library.custom_op("mine::silu_mul_flat", mutates_args=())
def silu_mul_flat(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    # the classic kernel bug: believes that `a` is contiguous
    return (F.silu(a.as_strided(a.shape, torch.empty(a.shape).stride())) * b).contiguous()


@silu_mul_flat.register_fake
def _(a, b):
    return (a * b).contiguous()


def make(op):
    p = PatternMatcherPass()

    def pattern(a, b):
        return F.silu(a) * b

    def replacement(a, b):
        return op(a, b)

    def has_two_tensors(match):
        return isinstance(match.kwargs["b"], torch.fx.Node)

    examples = [torch.empty(4, 8), torch.empty(4, 8)]
    register_replacement(pattern, replacement, examples, fwd_only, p, extra_check=has_two_tensors)
    return p


good, bad = make(silu_mul), make(silu_mul_flat)
