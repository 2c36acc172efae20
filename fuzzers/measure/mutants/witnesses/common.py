"""What all witnesses use, and the ordinary programs."""

from __future__ import annotations

from typing import Any, Callable, List, Mapping, NamedTuple, Tuple

import torch
from torch import Tensor

Calls = List[Tuple[Any, ...]]


class Program(NamedTuple):
    name: str
    fn: Callable[..., object]
    calls: Callable[[], Calls]
    change: Callable[..., object] = lambda *_: None  # It gets the arguments after each call.
    settings: Mapping[str, object] = {}  # Of Inductor.


ORDINARY: list[Program] = []


def among(programs: list[Program], *calls: Callable[[], Calls]) -> Callable[[Callable[..., object]], None]:
    return lambda fn: programs.extend(Program(f"{fn.__name__}/{each.__name__}", fn, each) for each in calls)


def numbers(*sizes: int, start: int = 1) -> Tensor:
    return (torch.arange(torch.Size(sizes).numel()) * 5 % 13 + start).float().view(sizes).clone()


def separate() -> Calls:
    return [(numbers(4, 4), numbers(4, 4, start=3))]


def leaves() -> Calls:
    return [(numbers(4, 4).requires_grad_(), numbers(4, 4, start=3).requires_grad_())]


def wide() -> Calls:
    return [(numbers(32, 32) / 8, numbers(32, 32, start=-6) / 8)]


@among(ORDINARY, separate, leaves, wide)
def layer(a: Tensor, b: Tensor) -> object:
    return (a @ b + a).relu().sum(1) * 2


@among(ORDINARY, separate, leaves, wide)
def attention(a: Tensor, b: Tensor) -> object:
    return ((a @ b.t() / 64).softmax(-1) @ b).reshape(2, -1) + 1, torch.cat([a, b]).mean(0)


@among(ORDINARY, separate)
def update(a: Tensor, b: Tensor) -> object:
    a.add_(b)
    return a * 2


@among(ORDINARY, separate)
def loop_over_layers(a: Tensor, b: Tensor) -> object:
    hidden = {"last": a}
    for place, scale in enumerate([2, 3]):
        hidden["last"] = hidden["last"] * scale + (b if place > 0 else a.shape[0])
    return hidden["last"]
