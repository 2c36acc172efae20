"""Witnesses of faults that only Inductor's GPU path has: those of arithmetic.py, and each kind of Triton kernel."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor

from witnesses import arithmetic
from witnesses.arithmetic import columns, integers, mixed, rows, with_nans
from witnesses.common import Calls, Program, among

WITNESSES: list[Program] = list(arithmetic.WITNESSES[::4])


def tall() -> Calls:
    return [(mixed(300, 5), mixed(300, 5, start=17))]


def long() -> Calls:
    return [(mixed(3, 2500), mixed(3, 2500, start=17))]


def very_long() -> Calls:
    return [(mixed(1, 8192), mixed(1, 8192, start=17))]


def misaligned() -> Calls:
    return [*rows(), (mixed(6 * 37 + 1)[1:].view(6, 37), mixed(6, 37))]


def reductions(a: Tensor, b: Tensor) -> object:
    return a.sum(1), (a * b).amax(1), b.argmin(1), a.var(1), (a > 3).any(1), b.softmax(1), a.sum(0)


def in_both_orders(a: Tensor, b: Tensor) -> object:
    return (a + b).sum(1), (a * b).sum(0)


def scans(a: Tensor, b: Tensor) -> object:
    return a.cumsum(1), *b.cummax(1), (a / 8).logcumsumexp(0)


def sorts(a: Tensor, b: Tensor) -> object:
    return *torch.sort(a, dim=1, stable=True), *torch.sort(b, dim=0, stable=True, descending=True)


def atomics(a: Tensor, b: Tensor) -> object:
    return a.index_add(0, torch.arange(len(a)) % 2, b), a.scatter_add(1, (b.abs() * 4).long() % 3, b)


def lists(a: Tensor, b: Tensor) -> object:
    torch._foreach_add_([a], [b])
    return torch._foreach_mul([a, b[1:], b.t()], 3)


def apart(a: Tensor, b: Tensor) -> object:
    return a.cos(), b[1:, 2:] * 2, b.sum(0), a.t() + 1


def tiled(a: Tensor, b: Tensor) -> object:
    return a[:, :4].t().contiguous() + 1, (a + b)[1:, ::2] * b[:-1, ::2], (a + 1) @ (b - 1).t()


SETTINGS: dict[str, dict[str, object]] = {
    "stock": {},
    "looped": {"triton.persistent_reductions": False},
    "cooperative": {"triton.force_cooperative_reductions": True},
    "mixed": {"triton.mix_order_reduction_non_strict_mode": True},
    "combined": {"combo_kernels": True, "padding_stride_threshold": 4},
}
CHOICES: list[tuple[Callable[..., object], str, list[Callable[[], Calls]]]] = [
    (reductions, "stock", [rows, tall, long, with_nans, misaligned]),
    (reductions, "looped", [rows, columns, with_nans]),
    (reductions, "cooperative", [long, with_nans]),
    (in_both_orders, "mixed", [rows, tall]),
    (scans, "stock", [rows, long, tall, very_long]),
    (scans, "looped", [rows]),
    (sorts, "stock", [rows, integers, with_nans]),
    (atomics, "stock", [rows, tall]),
    (lists, "stock", [rows, long]),
    (apart, "combined", [rows, long, columns]),
    (tiled, "combined", [rows, columns]),
    (tiled, "stock", [columns, long, misaligned]),
]
for function, setting, each in CHOICES:
    made: list[Program] = []
    among(made, *each)(function)
    WITNESSES += [one._replace(name=f"{one.name}/{setting}", settings=SETTINGS[setting]) for one in made]
