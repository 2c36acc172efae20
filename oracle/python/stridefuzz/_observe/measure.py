"""Reads real tensors into plain data, as oracle/observe/snapshot.cpp does. It disturbs nothing."""

from __future__ import annotations

import ctypes
import zlib
from typing import Any, Callable, Dict

import torch
from torch import Tensor

from .._program.program import BadProgram

MOST_PAIRS = 100_000  # As in snapshot.cpp.
MOST_LISTED = 200_000

# What the harness gets of a tensor's elements.
Read = Callable[[Tensor], Dict[str, Any]]


def _bytes_of(storage: torch.UntypedStorage) -> bytes:
    storage = storage.cpu()
    return ctypes.string_at(storage.data_ptr(), storage.nbytes()) if storage.nbytes() else b""


def _has_memory(tensor: Tensor) -> bool:
    return not tensor._is_zerotensor()


def _end_in_bytes(tensor: Tensor) -> int:
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return int((last + 1) * tensor.element_size())


def _is_within_its_storage(tensor: Tensor) -> bool:
    return tensor.numel() == 0 or bool(_end_in_bytes(tensor) <= tensor.untyped_storage().nbytes())


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).split(".")[1]


def is_strided(tensor: Tensor) -> bool:
    """Nested and quantized tensors can have the strided layout too, and do not count."""
    return tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_quantized


def is_readable(tensor: Tensor) -> bool:
    return not _has_memory(tensor) or _is_within_its_storage(tensor)


def element_bytes(tensor: Tensor) -> bytes:
    """In logical order. There are none for a tensor that reaches outside its storage."""
    if tensor.layout != torch.strided:
        raise BadProgram(f"only strided tensors can be compared, not {tensor.layout}")
    if not is_readable(tensor):
        return b""
    return _bytes_of(
        torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach()).untyped_storage()
    )


def elements_of(tensor: Tensor) -> dict[str, Any]:
    return {"dtype": dtype_name(tensor), "hex": element_bytes(tensor).hex()}


def whole_storage(storage: torch.UntypedStorage, dtype: torch.dtype) -> Tensor:
    empty = torch.empty(0, dtype=dtype, device=storage.device)
    return empty.set_(storage, 0, (storage.nbytes() // empty.element_size(),), (1,))


def has_history(tensor: Tensor) -> bool | None:
    """None where autograd refuses to say."""
    try:
        return tensor.grad_fn is not None
    except RuntimeError:
        return None


def version_of(tensor: Tensor) -> int:
    """An inference tensor has no counter."""
    return 0 if tensor.is_inference() else int(tensor._version)


def _is_multi_output_view(tensor: Tensor) -> bool:
    if tensor._base is None:
        return False
    if hasattr(torch._C._autograd, "_get_creation_meta"):
        return bool(torch._C._autograd._get_creation_meta(tensor).name == "MULTI_OUTPUT_NODE")
    return bool(has_history(tensor)) and tensor.grad_fn.name().startswith(("Unbind", "Split"))


def measure(tensor: Tensor | None, read: Read) -> dict[str, Any] | None:
    if tensor is None:
        return None
    history = has_history(tensor)
    return {
        "values": read(tensor),
        "sizes": list(tensor.shape),
        "strides": list(tensor.stride()),
        "offset": tensor.storage_offset(),
        "storage_bytes": tensor.untyped_storage().nbytes(),
        "version": version_of(tensor),
        "requires_grad": tensor.requires_grad,
        "is_leaf": None if history is None else not history,
        "is_multi_output_view": _is_multi_output_view(tensor),
    }


def addresses_of(tensor: Tensor) -> Tensor:
    """Of each element's first byte. They are absolute: two storage objects can wrongly hold one memory."""
    addresses = torch.tensor(tensor.storage_offset())
    for size, stride in zip(tensor.shape, tensor.stride()):
        addresses = addresses.unsqueeze(-1) + torch.arange(size) * stride
    return addresses.flatten() * tensor.element_size() + tensor.untyped_storage().data_ptr()


def _pairs_that_may_meet(handles: list[Tensor]) -> list[tuple[int, int]] | None:
    """None if there are too many."""
    spans = []
    for place, tensor in enumerate(handles):
        if tensor.numel() > 0 and _has_memory(tensor) and _is_within_its_storage(tensor):
            memory = tensor.untyped_storage().data_ptr()
            spans.append(
                (memory + tensor.storage_offset() * tensor.element_size(), memory + _end_in_bytes(tensor), place)
            )
    pairs: list[tuple[int, int]] = []
    open_spans: list[tuple[int, int]] = []
    for first, end, place in sorted(spans):
        open_spans = [span for span in open_spans if span[0] > first]
        pairs += [pair for _, other in open_spans for pair in ((place, other), (other, place))]
        open_spans.append((end, place))
        if len(pairs) > MOST_PAIRS:
            return None
    return sorted(pairs)


def _reaches(handles: list[Tensor], pairs: list[tuple[int, int]]) -> list[list[Any]]:
    """For each tensor, the elements of the others that a write through it changes."""
    addresses = {place: addresses_of(handles[place]) for place in {writer for writer, _ in pairs}}
    in_order = {place: starts.sort().values for place, starts in addresses.items()}
    reaches: list[list[Any]] = [[] for _ in handles]
    for writer, reader in pairs:
        ending_before = torch.searchsorted(in_order[writer], addresses[reader] - handles[writer].element_size() + 1)
        starting_before = torch.searchsorted(in_order[writer], addresses[reader] + handles[reader].element_size())
        changed = (starting_before > ending_before).nonzero().flatten()
        if len(changed) > MOST_LISTED:  # Both sides abridge it alike.
            changed = torch.cat([changed[:MOST_LISTED], torch.tensor([len(changed), changed.sum()])])
        if len(changed) > 0:
            reaches[writer].append([reader, changed.tolist()])
    return reaches


def _bump(tensor: Tensor) -> None:
    tensor.detach().as_strided((0,), (1,), 0).unsqueeze_(0)


def number_counters(places: list[Tensor | None], observed: list[Any]) -> None:
    """Bumps counters and sees who follows. It cannot put them back, so it must come last."""
    tensors = {place: t for place, t in enumerate(places) if t is not None and not t.is_inference()}
    before = {place: tensor._version for place, tensor in tensors.items()}
    firsts = []  # One for each counter.
    for place, tensor in tensors.items():
        observed[place]["counter"] = 0
        if tensor._version == before[place]:
            _bump(tensor)
            firsts.append(place)
    # The followers learn the place of the first, one bit in each round.
    for bit in (1 << shift for shift in range(max(firsts, default=0).bit_length())):
        before = {place: tensor._version for place, tensor in tensors.items()}
        for place in firsts:
            if place & bit:
                _bump(tensors[place])
        for place, tensor in tensors.items():
            if tensor._version != before[place]:
                observed[place]["counter"] |= bit


class Snapshot:
    """Remembers the inputs as they were before the call."""

    def __init__(self, arguments: list[Tensor], read: Read) -> None:
        self.read = read
        self.storages = [tensor.untyped_storage() for tensor in arguments]
        self.versions = [version_of(tensor) for tensor in arguments]
        self.on_entry = [tensor.data for tensor in arguments]
        self.values = [zlib.crc32(element_bytes(tensor)) for tensor in arguments]

    def measure(self, handles: list[Tensor]) -> tuple[list[Tensor | None], dict[str, Any]]:
        places = [*handles, *(tensor._base for tensor in handles)]
        objects: dict[int, int] = {}
        storages: dict[int, int] = {}
        for index, storage in enumerate(self.storages):
            storages.setdefault(storage._cdata, -1 - index)
        tensors: list[Any] = [measure(tensor, self.read) for tensor in places]
        for place, tensor in enumerate(places):
            if tensor is not None:
                tensors[place]["object"] = objects.setdefault(tensor._cdata, place)
                tensors[place]["storage"] = storages.setdefault(tensor.untyped_storage()._cdata, place)
        pairs = _pairs_that_may_meet(handles)
        for place, reaches in enumerate(_reaches(handles, pairs or [])):
            tensors[place]["reaches"] = reaches
        inputs = [self._measure_input(i, storages[storage._cdata]) for i, storage in enumerate(self.storages)]
        return places, {"tensors": tensors, "inputs": inputs, "has_reaches": pairs is not None}

    def _measure_input(self, index: int, storage_number: int) -> dict[str, Any]:
        tensor = self.on_entry[index]
        is_first_on_it = storage_number == -1 - index
        has_storage = is_first_on_it and _has_memory(tensor)
        memory = whole_storage(self.storages[index], tensor.dtype) if has_storage else tensor.new_empty(0)
        return {
            "version_on_entry": self.versions[index],
            "storage_on_entry": storage_number,
            "data_changed": zlib.crc32(element_bytes(tensor)) != self.values[index],
            "storage": self.read(memory),
        }
