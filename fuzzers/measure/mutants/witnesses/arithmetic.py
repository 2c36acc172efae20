"""Witnesses of faults in lowerings, patterns and generated code."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor
from torch.nn import functional

from witnesses.common import Calls, Program, numbers

WITNESSES: list[Program] = []


def mixed(*sizes: int, start: int = 0) -> Tensor:
    return ((torch.arange(torch.Size(sizes).numel()) * 37 + start) % 101 - 50.5).view(sizes) / 8


def rows() -> Calls:
    return [(mixed(6, 37), mixed(6, 37, start=17))]


def columns() -> Calls:
    return [(mixed(37, 35).t(), mixed(35, 37, start=17))]


def negative() -> Calls:
    return [(-a.abs(), -b.abs()) for a, b in rows()]


def with_nans() -> Calls:
    ((a, b),) = rows()
    a[1, 3], a[2, 36], b[0, 5], b[4, 7] = torch.nan, torch.nan, torch.inf, -torch.inf
    return [(a, b)]


def ties() -> Calls:
    return [((a / 3).round(), (b / 3).round()) for a, b in rows()]


def integers() -> Calls:
    return [((a * 8).long(), (b * 2).long() | 1) for a, b in rows()]


def narrow_integers() -> Calls:
    return [(a.to(torch.int8), b.to(torch.int8)) for a, b in integers()]


def unsigned() -> Calls:
    return [(a.to(torch.uint8), b.to(torch.uint8)) for a, b in integers()]


def doubles() -> Calls:
    return [(a.double(), b.double()) for a, b in rows()]


def masks() -> Calls:
    return [(a > -6, b > 0) for a, b in rows()]


def two_sizes() -> Calls:
    return [*rows(), (mixed(8, 21), mixed(8, 21, start=3))]


def trainable() -> Calls:
    return [(a.requires_grad_(), b.requires_grad_()) for a, b in rows()]


def images() -> Calls:
    return [(mixed(2, 4, 7, 9), numbers(4))]


def trainable_images() -> Calls:
    return [(a.requires_grad_(), b) for a, b in images()]


def witness(name: str, fn: Callable[..., object], *calls: Callable[[], Calls]) -> None:
    WITNESSES.extend(Program(f"{name}/{each.__name__}", fn, each) for each in calls)


def places(a: Tensor) -> Tensor:
    return torch.arange(a.shape[1])


witness("extremes", lambda a, b: (a.amax(1), b.min(), a.amin(0)), negative, with_nans, narrow_integers, masks)
witness("winners", lambda a, b: (a.argmax(1), b.argmin(), *a.max(0)), ties, columns, with_nans, integers)
witness("sums", lambda a, b: (a.sum(1), (a * b).sum(), b.sum(0, keepdim=True)), columns, unsigned, masks, two_sizes)
witness("moments", lambda a, b: (a.var(1), *torch.var_mean(b, 0, correction=0), a.std()), columns, doubles)
witness("any_and_all", lambda a, b: (a.any(1), b.all(0), a.all(1), (a & ~b) ^ b), masks)
witness("products", lambda a, b: ((a / 4).prod(0), a.cumsum(1), (b / 4).cumprod(0)), rows, integers)
witness("division", lambda a, b: (a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc")), integers, rows)
witness("powers", lambda a, b: (a**3, a.abs() ** 0.5, b**-2.0, 2**b, a**0), rows)
witness("rounding", lambda a, b: (a.round(decimals=1), (a / 4).ceil(), b.sign(), (a / 4).trunc()), rows, ties)
witness("bounds", lambda a, b: (a.maximum(b), a.clamp(-1, 2), b.relu(), a.minimum(b * 2)), with_nans, integers)
witness("casts", lambda a, b: (a.int() + b, (a > b).float(), b.bool() * a, a.double().to(torch.int8)), rows, unsigned)
witness("bits", lambda a, b: (a << 2, a >> (b & 3), a ^ b, ~a, a.abs()), integers, narrow_integers)
witness("scaled", lambda a, b: (a.add(b, alpha=3), a.addcmul(a, b, value=2), a.lerp(b, 0.75), 3 - a), rows)
witness("selects", lambda a, b: (torch.where(a > b, a, 2), b.masked_fill(a < 0, -1), a.nan_to_num()), with_nans)
witness("shifts", lambda a, b: (a.roll(3, 1) + b, a.roll(-2).flip(0), b.flip(1)[:, 1::3] * 2), rows, two_sizes)
witness("tiles", lambda a, b: (a.repeat(2, 3)[1::2, 5:] + 1, b.repeat_interleave(2, 0).sum(1)), rows)
witness("pads", lambda a, b: (functional.pad(a, (2, -1, 0, 3), value=7) * 2, functional.pad(b, (3, 4)).amax(1)), rows)
witness("mirrors", lambda a, b: (functional.pad(a, (2, 3), "reflect"), functional.pad(b, (1, 2), "replicate")), rows)
witness("windows", lambda a, b: (a.unfold(1, 5, 3).sum(-1), b.diagonal(2) * 2, a.diagonal(-1) + 1, a.triu(2)), rows)
witness("regrouped", lambda a, b: (a.t().reshape(-1, 2) + 1, (a + b).t().flatten()[3::4].sum()), rows, two_sizes)
witness("computed", lambda a, b: (a[:, places(a) * 5 % 7] + b, a[:, (places(a) - 9) // 4] * 2), rows, two_sizes)
witness("ranges", lambda a, b: ((places(a) - 20) % 6 + a, (places(a) - 20).abs() // 3, places(a).clamp(4, 9)), rows)
witness("gathers", lambda a, b: (a.gather(1, b.long() % 37), a[b[:, 0].long() % 6 - 3] + 1), rows)
witness("scatters", lambda a, b: (a.scatter_add(1, b.long() % 5, b), a.index_add(1, places(a) // 2, b, alpha=2)), rows)
witness("reducing", lambda a, b: a.scatter_reduce(0, b.long() % 3, b, "amax", include_self=False), rows)
witness("puts", lambda a, b: (a.index_put((places(a)[:6] // 2,), b, True), a.index_put((a > 1,), b[0, 0])), rows)
witness("parts", lambda a, b: (a.slice_scatter(b[:, :9], 1, 3, 30, 3), a.select_scatter(b[0], 0, -2) + 1), rows)
witness("joins", lambda a, b: (torch.cat([a.sin(), b[:, :5], a * 2], 1).relu(), torch.stack([a, b], -1) * 2), rows)
witness("rejoined", lambda a, b: (torch.cat(a.split(2)[::-1]) + 1, torch.cat(b.split([5, 32], 1), 1) + 1), rows)
witness("sliced_join", lambda a, b: torch.cat([(c := torch.cat([a, b], 1)), c[:, :40]], 1) * 2, rows)
witness("idle", lambda a, b: (a * torch.ones(37) + 0, torch.zeros(6, 37) - b, a[:, :-1].clone() + 1, 1 / b), rows)
witness("constants", lambda a, b: (torch.full((6, 37), 3).cumsum(1) + a, torch.full((37,), 2.5).long() * b), rows)
witness("permuted", lambda a, b: (a[None].permute(1, 2, 0).permute(1, 2, 0) + 1, a.view(-1).view(37, 6) + 1), rows)
witness("biased", lambda a, b: (torch.addmm(a[:, :6], a, b.t(), beta=2, alpha=3).relu(), a @ b.t() + 2), rows)
witness("thin", lambda a, b: (a[:1] @ b[0][:, None], a[:, :1] @ b[:1], a[None, :1].bmm(b.t()[None, :, :1])), rows)
witness("softmaxes", lambda a, b: ((a * -2).softmax(1), (b / 3).log_softmax(0), a.logsumexp(1)), rows, trainable)
witness("units", lambda a, b: (functional.gelu(a, approximate="tanh"), functional.softplus(b, 2, 3)), trainable)
witness("slopes", lambda a, b: (functional.elu(a, 2), functional.hardtanh(b, -2, 1), a.logit(0.1)), trainable)
witness("losses", lambda a, b: (functional.huber_loss(a, b, "sum", 2), functional.smooth_l1_loss(a, b)), trainable)
witness(
    "entropy",
    lambda a, b: functional.cross_entropy(a, places(a)[:6], b[0].detach().abs(), ignore_index=2),
    trainable,
)
witness("norms", lambda a, b: (functional.layer_norm(a, (37,), b[0], b[1]), a.norm(3, 1)), trainable)
witness("channels", lambda x, w: (functional.group_norm(x, 2, w), functional.batch_norm(x, w, w, w, w)), images)
witness("averages", lambda x, w: functional.avg_pool2d(x, 3, 2, 1, True, False), images, trainable_images)
witness("divided", lambda x, w: functional.avg_pool2d(x, (2, 3), divisor_override=5), images, trainable_images)
witness("maxima", lambda x, w: functional.max_pool2d(x, 3, 2, 1, 1, True, True), images, trainable_images)
witness("adaptive", lambda x, w: functional.adaptive_avg_pool2d(x, (3, 4)), images, trainable_images)
witness("nearest", lambda x, w: functional.interpolate(x, (5, 13), mode="nearest-exact"), images)
witness("bilinear", lambda x, w: functional.interpolate(x, (9, 5), mode="bilinear", align_corners=True), images)
witness("resampled", lambda x, w: functional.interpolate(x, scale_factor=1.5, mode="bilinear"), images)
witness("patches", lambda x, w: (functional.unfold(x, 2, 2, 1, 2), functional.pixel_shuffle(x, 2) + 1), images)
