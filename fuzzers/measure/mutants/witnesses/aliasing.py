"""Witnesses of faults in the logic of aliasing, writes and constructs."""

from __future__ import annotations

from typing import Any, List

import torch
from torch import Tensor
from torch._higher_order_ops.scan import scan
from torch._higher_order_ops.while_loop import while_loop
from torch.utils.checkpoint import checkpoint

from witnesses.common import Calls, Program, among, leaves, numbers, separate

WITNESSES: list[Program] = []


def with_history() -> Calls:
    return [(a.clone(), b.clone()) for a, b in leaves()]


def leaf_and_buffer() -> Calls:
    return [(numbers(4, 4).requires_grad_(), numbers(4, 4, start=3))]


def overlapping() -> Calls:
    pool = numbers(5, 4)
    return [(pool[:4], pool[1:])]


def overlapping_with_history() -> Calls:
    pool = numbers(5, 4).requires_grad_().clone()
    return [(pool[:4], pool[1:])]


def interleaved() -> Calls:
    pool = numbers(4, 8)
    return [(pool[:, ::2], pool[:, 1::2])]


def twice() -> Calls:
    return [(a, a) for a, _ in separate()]


def separate_then_twice() -> Calls:
    return separate() + twice()


def twice_then_separate() -> Calls:
    return twice() + separate()


def separate_then_transposed() -> Calls:
    return separate() + [(a.t(), b) for a, b in separate()]


def frozen_then_thawed() -> Calls:
    return separate() + leaf_and_buffer()


def two_numbers() -> Calls:
    return [(numbers(4, 4), 2), (numbers(4, 4), 3)]


@among(WITNESSES, overlapping, overlapping_with_history, interleaved, separate_then_twice, twice_then_separate)
def write_then_read_another(a: Tensor, b: Tensor) -> object:
    a.mul_(2)
    return b + 1


@among(WITNESSES, overlapping, twice, with_history)
def write_both_and_view(a: Tensor, b: Tensor) -> object:
    a.add_(1)
    b.mul_(3)
    return a[1], b.t(), a + b


@among(WITNESSES, separate, leaves, separate_then_transposed, frozen_then_thawed)
def views_of_all_kinds(a: Tensor, b: Tensor) -> object:
    hidden = a * b
    return a, a[1:], hidden.t(), hidden[0], (a + 1)[None], a.reshape(-1)


@among(WITNESSES, separate, leaves)
def a_result_and_its_views(a: Tensor, b: Tensor) -> object:
    hidden = a * b
    return hidden, hidden[1:], hidden.detach(), *b.unbind(0)


@among(WITNESSES, separate, with_history, overlapping)
def transpose_an_input(a: Tensor, b: Tensor) -> object:
    torch.ops.aten.t_(a)
    a.mul_(2)
    return a + b


@among(WITNESSES, separate)
def rebind_an_input(a: Tensor, b: Tensor) -> object:
    torch.ops.aten.set_.source_Tensor(a, b * 2)
    return a + 1


@among(WITNESSES, leaves, leaf_and_buffer, with_history)
def write_without_grad(a: Tensor, b: Tensor) -> object:
    with torch.no_grad():
        b.mul_(2)
    return a * b


@among(WITNESSES, with_history, leaf_and_buffer)
def save_then_overwrite(a: Tensor, b: Tensor) -> object:
    result = a * (b + 1) * b.clone()
    b.detach().add_(5)
    return result


@among(WITNESSES, separate, overlapping)
def read_then_overwrite(a: Tensor, b: Tensor) -> object:
    before, rows = a.clone(), a.flip(0) + 1
    a.copy_(b * 2)
    return before, rows


@among(WITNESSES, separate)
def swap(a: Tensor, b: Tensor) -> object:
    held = a.clone()
    a.copy_(b)
    b.copy_(held)
    return None


@among(WITNESSES, separate)
def no_ops(a: Tensor, b: Tensor) -> object:
    hidden = a + b
    return a.clone(), b.repeat(1, 1), hidden, hidden.clone(), torch.cat([a]), a[0:3].clone() * 2, b.pow(1)


@among(WITNESSES, separate)
def nearly_no_ops(a: Tensor, b: Tensor) -> object:
    parts = a[::2] + 1, a[1:] + 1, b.repeat(1, 2) + 1, b.pow(2) + 1, torch.cat([a, b]) + 1, (a / 2).floor() + 1
    return *parts, torch.slice_scatter(a, b[:2], 0, 0, 2) + 1, a.double() + 1, torch.ones(4, 4) - b


@among(WITNESSES, separate, overlapping)
def functional_scatters(a: Tensor, b: Tensor) -> object:
    index = torch.tensor([2, 0])
    hidden = a @ b
    first, second = a.index_put((index,), b[:2]), hidden.index_put((index,), b[2:])
    return first, second, hidden.t() + 1, b.select_scatter(a[0], 0, 1).diagonal_scatter(a[1])


@among(WITNESSES, separate, interleaved)
def indexed_writes_between_reads(a: Tensor, b: Tensor) -> object:
    before = a.sum(0)
    a[torch.tensor([3, 1])] = b[:2]
    between = a.t() * 2
    a[0].add_(b[1])
    a[:, 1:3].mul_(2)
    return before, between, a @ b


@among(WITNESSES, separate)
def writes_to_an_intermediate(a: Tensor, b: Tensor) -> object:
    hidden = a @ b
    old = hidden.flip(1)
    hidden.diagonal().zero_()
    hidden[1:].add_(b[:3])
    return old + hidden, hidden.t() + hidden, hidden.cumsum(0)


@among(WITNESSES, separate)
def shifted_update(a: Tensor, b: Tensor) -> object:
    a.copy_(a.roll(1, 0) + b)
    b.add_(b.t().clone())
    return a.sum(1)


@torch.library.custom_op("witness::scale", mutates_args=("x",))  # type: ignore[untyped-decorator]
def scale(x: Tensor, by: Tensor) -> None:
    x.mul_(by.clone())


@torch.library.custom_op("witness::bump", mutates_args=("xs", "y"))  # type: ignore[untyped-decorator]
def bump(xs: List[Tensor], y: Tensor) -> Tensor:  # noqa: UP006
    for x in xs:
        x.add_(1)
    y.mul_(2)
    return y + xs[0].sum()


bump.register_fake(lambda xs, y: y + 0)


@among(WITNESSES, separate, overlapping, interleaved)
def operator_on_views(a: Tensor, b: Tensor) -> object:
    scale(a[1:3], b[:2])
    scale(a.t(), b)
    scale(b[2], a[0])
    return a + b


@among(WITNESSES, separate)
def operator_on_copies(a: Tensor, b: Tensor) -> object:
    hidden, copy = a @ b, a.clone()
    twin = hidden.clone()
    scale(twin, b)
    scale(copy[:, 1:], b[:, 1:])
    return twin + hidden, copy, a * 2


@among(WITNESSES, separate, twice)
def operator_on_a_list(a: Tensor, b: Tensor) -> object:
    hidden = a * 2
    return bump([hidden[0], b[:, 1], hidden[2:]], a[1]), hidden


@among(WITNESSES, separate, leaves)
def branches(a: Tensor, b: Tensor) -> object:
    first = torch.cond(a.sum() > 0, lambda x, y: x * y, lambda x, y: x - y, (a, b))
    return first + torch.cond(a.sum() < 0, lambda x: x * 2, lambda x: x * b, (a,))


@among(WITNESSES, separate, leaves, leaf_and_buffer)
def loops(a: Tensor, b: Tensor) -> object:
    def steps(count: int) -> Tensor:
        return while_loop(lambda n, x: n < count, lambda n, x: (n + 1, x * 2 + b), (torch.tensor(0), a * 1))[1]

    return steps(0) + 1, steps(1), steps(3)


@among(WITNESSES, separate, leaves, leaf_and_buffer)
def running_sums(a: Tensor, b: Tensor) -> object:
    return scan(lambda carry, row: (carry + row, carry * row * b[1]), b[0] * 1, a)


@torch.compiler.nested_compile_region  # type: ignore[untyped-decorator]
def region(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return x * y, x + 1


@among(WITNESSES, separate, leaves, leaf_and_buffer)
def regions(a: Tensor, b: Tensor) -> object:
    first, second = region(a, b)
    return region(first, second), region(b.t(), a)[0]


@among(WITNESSES, leaves, leaf_and_buffer)
def checkpointed_with_a_hook(a: Tensor, b: Tensor) -> object:
    hidden = a * 2
    hidden.register_hook(lambda grad: grad * 4)
    result = checkpoint(lambda x, y: x * x * (y + 1), hidden, b, use_reentrant=False)
    b.detach().data.add_(0)
    return result + hidden


class Counting(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor, ledger: Tensor) -> Tensor:
        ctx.ledger = ledger
        return x * 2

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        ctx.ledger.add_(grad)
        return grad * 2, None


@among(WITNESSES, leaf_and_buffer)
def write_in_the_backward(a: Tensor, b: Tensor) -> object:
    return Counting.apply(a, b) + 1


@among(WITNESSES, separate, overlapping, with_history)
def across_a_graph_break(a: Tensor, b: Tensor) -> object:
    view, hidden = a[1:], b * 2
    row = hidden[0]
    torch._dynamo.graph_break()
    view.mul_(2)
    row.add_(1)
    return hidden + a


@among(WITNESSES, two_numbers)
def number_as_an_argument(a: Tensor, count: int) -> object:
    return a[:count] * count


class Holder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", numbers(4, 4))
        self.items = {"last": numbers(4, 4)}
        self.plain = numbers(4, 4)


def holders() -> Calls:
    holder = Holder()
    return [(numbers(4, 4), holder), (numbers(4, 4, start=2), holder)]


@among(WITNESSES, holders)
def rebound_state(a: Tensor, holder: Holder) -> object:
    result = holder.total + holder.items["last"] + holder.plain
    holder.total = holder.total + a
    holder.items["last"] = a * 2
    holder.plain = a + 1
    return result
