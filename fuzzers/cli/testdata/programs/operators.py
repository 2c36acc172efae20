"""Operators in Python. Each but `honest` tells one lie, and only for some arguments."""

import torch
from torch import Tensor


@torch.library.custom_op("mine::honest", mutates_args=("into",))
def honest(into: Tensor, others: list[Tensor], scale: float, shift: Tensor | None = None) -> Tensor:
    total = sum(others) * scale + (0 if shift is None else shift)
    into.add_(total)
    return into.contiguous() + 1


@honest.register_fake
def _(into, others, scale, shift=None):
    return into.contiguous() + 1


@torch.library.custom_op("mine::returns_its_input", mutates_args=())
def returns_its_input(x: Tensor) -> Tensor:
    return x.view_as(x) if x.numel() == 0 else x.clone()


@torch.library.custom_op("mine::fake_strides", mutates_args=())
def fake_strides(x: Tensor) -> Tensor:
    return x.contiguous() * 2


@fake_strides.register_fake
def _(x):
    return torch.empty_like(x)


@torch.library.custom_op("mine::fake_sizes", mutates_args=())
def fake_sizes(x: Tensor) -> Tensor:
    return x[1:].clone()


@fake_sizes.register_fake
def _(x):
    return x.new_empty((abs(len(x) - 1), *x.shape[1:]))


@torch.library.custom_op("mine::picky", mutates_args=())
def picky(x: Tensor, word: str) -> Tensor:
    if word != "sesame" or x.shape != (3, 17):
        raise ValueError("no")
    return x.neg_().clone()


def samples():
    return [(picky, (torch.ones(3, 17), "sesame"))]
