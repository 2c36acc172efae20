"""Stand-ins for the functional collectives, so that a check involves no other rank, and so leaves none waiting.

Each is what the collective would give if every rank had a multiple of this rank's tensor. Eager and the compiled graph
both get them, so a collective that is lost, doubled or given the wrong tensor shows.
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, Iterator

import torch
from torch import Tensor

from .._torch_internals import COLLECTIVES, CORE
from .sandbox import Unwatchable


def _as_on_rank(tensor: Tensor, rank: int) -> Tensor:
    """Integers may be indices, and stay."""
    return tensor * (1 + rank / 8) if tensor.is_floating_point() else tensor.clone()


def _size_of(group: Any) -> int:
    return int((COLLECTIVES.group_named(group) if isinstance(group, str) else group).size())


def _all_reduce(tensor: Tensor, how: Any, group: Any) -> Tensor:
    return (tensor * _size_of(group) if how == "sum" and tensor.is_floating_point() else tensor.clone()).contiguous()


def _all_gather(tensor: Tensor, size: int, _: Any) -> Tensor:
    return torch.cat([_as_on_rank(torch.atleast_1d(tensor), rank) for rank in range(size)]).contiguous()


def _reduce_scatter(tensor: Tensor, how: Any, size: int, group: Any) -> Tensor:
    return _all_reduce(tensor.unflatten(0, (size, -1)).sum(0).to(tensor.dtype), how, group)


def _all_to_all(tensor: Tensor, sizes: list[int], *_: Any) -> Tensor:
    rows = torch.arange(sum(sizes) if sizes else len(tensor), device=tensor.device)
    return tensor.flip(0)[rows % len(tensor)] if len(tensor) else tensor.new_zeros((len(rows), *tensor.shape[1:]))


def _each(function: Callable[..., Tensor]) -> Callable[..., list[Tensor]]:
    return lambda tensors, *rest: [function(tensor, *rest) for tensor in tensors]


def _in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda tensor, *rest: tensor.copy_(function(tensor, *rest))


def _into(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *args, out: out.copy_(function(*args).view_as(out))


STAND_INS: dict[str, Callable[..., Any]] = {
    "all_reduce": _all_reduce,
    "all_reduce_": _in_place(_all_reduce),
    "all_reduce_coalesced": _each(_all_reduce),
    "all_reduce_coalesced_": _each(_in_place(_all_reduce)),
    "all_gather_into_tensor": _all_gather,
    "all_gather_into_tensor_out": _into(_all_gather),
    "all_gather_into_tensor_coalesced": _each(_all_gather),
    "reduce_scatter_tensor": _reduce_scatter,
    "reduce_scatter_tensor_out": _into(_reduce_scatter),
    "reduce_scatter_tensor_coalesced": _each(_reduce_scatter),
    "all_to_all_single": _all_to_all,
    "broadcast": lambda tensor, *_: _as_on_rank(tensor, 1),
    "broadcast_": _in_place(lambda tensor, *_: _as_on_rank(tensor, 1)),
}


def is_distributed_run() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return distributed is not None and distributed.is_available() and bool(distributed.is_initialized())


@contextlib.contextmanager
def local_collectives() -> Iterator[list[str]]:
    """Gives the names of those that are called within it."""
    called: list[str] = []
    if not is_distributed_run():
        yield called
        return

    def kernel_for(name: str) -> Callable[..., Any]:
        def kernel(*args: Any, **keywords: Any) -> Any:
            called.append(name)
            if name not in STAND_INS:
                raise Unwatchable(f"a graph with the collective {name}")
            return STAND_INS[name](*args, **keywords)

        return kernel

    with contextlib.ExitStack() as stack:
        for space in ("_c10d_functional", "_dtensor"):
            library = stack.enter_context(COLLECTIVES.scoped_library(space, "IMPL"))
            names = [name.partition("::")[2] for name in CORE.operator_names() if name.startswith(f"{space}::")]
            for name in (
                name for name in names if name.startswith(("all", "reduce", "broad", "shard_dim", "is", "ir", "batch"))
            ):
                for device in ("CPU", "CUDA"):
                    library.impl(name, kernel_for(name), device)
        yield called
