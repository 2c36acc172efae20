"""A program for a GPU, with a kernel that is tuned. SHIFT=1 has its blocks race."""

import os

import torch
import triton
import triton.language as tl

SHIFT = int(os.environ.get("SHIFT", "0"))


@triton.autotune([triton.Config({"BLOCK": n}) for n in (4, 8)], key=[], restore_value=["x"])
@triton.jit
def bump(x, count, shift, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + index, tl.load(x + (index + shift) % count, index < count) + 1, index < count)


def fn(x):
    y = x * 2
    bump[lambda meta: (triton.cdiv(len(y), meta["BLOCK"]),)](y, len(y), SHIFT)
    return y.sin()


def calls():
    return [(torch.arange(19.0, device="cuda"),)]
