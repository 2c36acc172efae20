"""Triton operators as users write them, for a GPU. Only `scaled` is right."""

import torch
import triton
import triton.language as tl
from torch.library import triton_op, wrap_triton

DEVICE = torch.device("cuda")
BLOCK = 32


@triton.jit
def scale(source, out, count, IS_MASKED: tl.constexpr, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = index < count if IS_MASKED else index <= count
    tl.store(out + index, tl.load(source + index, mask) * 2, mask)


def launch(x, out, blocks, is_masked=True):
    wrap_triton(scale)[(blocks,)](x, out, x.numel(), is_masked, BLOCK)
    return out


def fresh(x):
    return torch.empty(x.shape, dtype=x.dtype, device=DEVICE)


@triton_op("mine::scaled", mutates_args=())
def scaled(x: torch.Tensor) -> torch.Tensor:
    return launch(x.contiguous(), fresh(x), triton.cdiv(x.numel(), BLOCK))


@triton_op("mine::one_too_far", mutates_args=())
def one_too_far(x: torch.Tensor) -> torch.Tensor:
    return launch(x.contiguous(), fresh(x), triton.cdiv(x.numel(), BLOCK), is_masked=False)


@triton_op("mine::forgets_the_tail", mutates_args=())
def forgets_the_tail(x: torch.Tensor) -> torch.Tensor:
    return launch(x.contiguous(), fresh(x), max(x.numel() // BLOCK, 1))


@triton_op("mine::ignores_strides", mutates_args=())
def ignores_strides(x: torch.Tensor) -> torch.Tensor:
    return launch(x, fresh(x), triton.cdiv(x.numel(), BLOCK))


@triton_op("mine::hides_a_write", mutates_args=())
def hides_a_write(x: torch.Tensor) -> torch.Tensor:
    dense = x.contiguous()
    return launch(dense, dense, triton.cdiv(x.numel(), BLOCK)).clone()
