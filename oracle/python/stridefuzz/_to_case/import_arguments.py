"""Rebuilds one call's arguments from what they are, so it does not matter how calls() made them."""

from __future__ import annotations

import torch
from torch import Tensor

from .._observe.measure import has_history, is_readable, whole_storage
from .._torch_internals import CORE, VERSION_COUNTERS
from .case_text import Block, CannotKeep, Text

MOST_LITERAL_ELEMENTS = 200_000


def shares_counter(a: Tensor, b: Tensor) -> bool:
    """Leaves the counter as it was, where PyTorch can put it back."""
    before = (a._version, b._version)
    if before[0] != before[1]:
        return False
    if not VERSION_COUNTERS.find("set"):
        return True

    def set_counter_of_a(version: int) -> None:
        try:
            VERSION_COUNTERS.set((a,), (version,))
        except TypeError:  # Older releases take one tensor.
            VERSION_COUNTERS.set(a, version)

    set_counter_of_a(before[0] + 1)
    moved = bool(b._version != before[1])
    set_counter_of_a(before[0])
    return moved


def _layout(tensor: Tensor) -> tuple[list[int], list[int], int]:
    return list(tensor.shape), list(tensor.stride()), tensor.storage_offset()


def literal(block: Block, tensor: Tensor, requires_grad: bool = False, with_data: bool = False) -> Text:
    """The tensor, with all of its storage."""
    if tensor.layout != torch.strided or tensor._is_zerotensor() or tensor.is_conj() or tensor.is_neg():
        raise CannotKeep("an argument that is not a plain strided tensor")
    if not is_readable(tensor):
        kept = tensor.untyped_storage()
        reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
        whole = torch.zeros(tensor.storage_offset() + reach + 1, dtype=tensor.dtype)
        whole[: kept.nbytes() // tensor.element_size()] = whole_storage(kept, tensor.dtype)
        name = literal(block, whole.as_strided(*_layout(tensor)), requires_grad, with_data)
        block.add("resize_storage", name, kept.nbytes(), results=0, pure=False)
        return name
    flat = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage())
    sizes, strides, offset = _layout(tensor)
    keywords: dict[str, object] = {}
    if tuple(strides) != torch.empty(sizes, device="meta").stride():
        keywords["strides"] = strides
    if offset:
        keywords["offset"] = offset
    if keywords or flat.numel() != tensor.numel():
        keywords["storage"] = flat.numel()
    if requires_grad:
        keywords["requires_grad"] = True
    data = flat.tolist()
    start = data[0] if data else 1
    counts_up = not isinstance(start, (bool, complex)) and abs(start) < 2**31 and start == int(start)
    if not with_data and counts_up and all(value == start + i for i, value in enumerate(data)):
        return block.one("tensor", tensor.dtype, sizes, **keywords, start=int(start))
    if len(data) > MOST_LITERAL_ELEMENTS:
        raise CannotKeep(f"the {len(data)} values of one tensor, which is more than {MOST_LITERAL_ELEMENTS}")
    return block.one("tensor", tensor.dtype, sizes, data, **keywords)


def _flip_signs(block: Block, name: Text, tensor: Tensor) -> Text:
    """By those that the tensor has lazily."""
    name = block.one("_conj", name) if tensor.is_conj() else name
    return block.one("_neg_view", name) if tensor.is_neg() else name


def _as_in_memory(tensor: Tensor) -> Tensor:
    plain = tensor.detach().conj() if tensor.is_conj() else tensor.detach()
    return CORE.negated_view(plain) if tensor.is_neg() else plain


def _view_of(block: Block, parent: Text, whole: Tensor, part: Tensor) -> Text:
    """Says it as a slice where it is one."""
    if any(tensor.is_conj() or tensor.is_neg() for tensor in (whole, part)):
        view = _view_of(block, _flip_signs(block, parent, whole), _as_in_memory(whole), _as_in_memory(part))
        return _flip_signs(block, view, part)
    if whole.is_complex() and not part.is_complex():
        return _view_of(block, block.one("view_as_real", parent), torch.view_as_real(whole.detach()), part)
    if part.is_complex() and not whole.is_complex():
        return block.one("view_as_complex", _view_of(block, parent, whole, torch.view_as_real(part.detach())))
    if part.dtype != whole.dtype:
        flat = block.one("as_strided", parent, [whole.untyped_storage().nbytes() // whole.element_size()], [1], 0)
        return block.one("as_strided", block.one("view.dtype", flat, part.dtype), *_layout(part))
    if _layout(whole) == _layout(part):
        return block.one("alias", parent)
    for dim in range(whole.dim() if whole.dim() == part.dim() else 0):
        stride = whole.stride(dim) or 1
        start, step = (part.storage_offset() - whole.storage_offset()) // stride, part.stride(dim) // stride
        end = start + (part.size(dim) - 1) * step + 1
        if step > 0 and _layout(torch.ops.aten.slice(whole.detach(), dim, start, end, step)) == _layout(part):
            return block.one("slice.Tensor", parent, dim, start, end, *([step] if step > 1 else []))
    return block.one("as_strided", parent, *_layout(part))


class CallImporter:
    def __init__(self) -> None:
        self.block = Block("x")
        self.replaced_history = False
        self._names: dict[int, Text] = {}
        self._roots: list[Tensor] = []

    def name(self, tensor: Tensor) -> Text:
        if tensor._cdata not in self._names:
            self._names[tensor._cdata] = self._root(tensor) if tensor._base is None else self._view(tensor)
        return self._names[tensor._cdata]

    def _view(self, tensor: Tensor) -> Text:
        base = tensor._base
        if base.untyped_storage()._cdata != tensor.untyped_storage()._cdata:
            raise CannotKeep("an argument whose _base is on another storage")
        parent = self.name(base)
        self.block.scope = [Text("no_grad")] if base.requires_grad and not has_history(tensor) else []
        view = _view_of(self.block, parent, base, tensor)
        self.block.scope = []
        if tensor.requires_grad and not base.requires_grad:
            self.block.add("requires_grad_", view, results=0, pure=False)
        return view

    def _root(self, tensor: Tensor) -> Text:
        is_grad_leaf = tensor.requires_grad and not has_history(tensor)
        relatives = [root for root in self._roots if root.untyped_storage()._cdata == tensor.untyped_storage()._cdata]
        self._roots.append(tensor)
        if relatives:
            twin = next((root for root in relatives if shares_counter(root, tensor)), None)
            source = relatives[0] if twin is None else twin
            name = self.block.one("data" if twin is None else "detach", self.name(source))
            if (_layout(source), source.dtype) != (_layout(tensor), tensor.dtype):
                name = self.block.one("detach", _view_of(self.block, name, source, tensor))
            if is_grad_leaf:
                self.block.add("requires_grad_", name, results=0, pure=False)
        else:
            name = literal(self.block, tensor, is_grad_leaf)
        if has_history(tensor):
            self.replaced_history = True
            leaf = literal(self.block, tensor.detach().clone(), requires_grad=True)
            self.block.add("copy_", name, leaf, results=0, pure=False)
        return name
