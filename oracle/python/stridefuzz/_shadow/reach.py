"""Follows two properties through a program's data, storage by storage."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from .._observe.measure import addresses_of

# IEEE 754 gives each zero that these return a sign. A sum in an open order, or a maximum, may have either.
KEEP_SIGNS = {
    "abs",
    "add",
    "ceil",
    "copysign",
    "div",
    "floor",
    "mul",
    "neg",
    "reciprocal",
    "round",
    "sqrt",
    "sub",
    "trunc",
}
KEEP_SIGNS |= {
    "_to_copy",
    "cat",
    "clone",
    "copy",
    "flip",
    "index_select",
    "repeat",
    "roll",
    "where",
    "zeros",
    "zeros_like",
}


class Storages:
    """A set of storages that does not keep them alive."""

    def __init__(self) -> None:
        self._references: dict[int, StorageWeakRef] = {}  # Each keeps its address from being used again.

    def add(self, tensors: list[Tensor]) -> None:
        for tensor in tensors:
            self._references[tensor.untyped_storage()._cdata] = StorageWeakRef(tensor.untyped_storage())

    def has_any(self, *tensors: Tensor) -> bool:
        return bool(self._references) and any(t.untyped_storage()._cdata in self._references for t in tensors)


class Reach:
    def __init__(self) -> None:
        self.of_a_layout = Storages()  # What the strides that eager chose for an intermediate can change.
        self.of_open_signs = Storages()  # Where a zero may have either sign.
        self._laid_out = Storages()  # Intermediates that are not contiguous.
        self._layout_reaches_gradients = False
        self._layout_reaches_python = False

    def note_view(self, subject: Tensor, view: Tensor) -> None:
        """Of `as_strided`, which names addresses."""
        is_within = subject.numel() == 0 == view.numel() or torch.isin(addresses_of(view), addresses_of(subject)).all()
        if self._laid_out.has_any(subject) or not is_within:
            self.of_a_layout.add([subject])
            self._layout_reaches_gradients |= subject.requires_grad

    def note_call(self, name: str, read: list[Tensor], results: list[Tensor], returned: Any, is_backward: bool) -> None:
        """`results` are the tensors that it has written or made."""
        reads_a_layout = self.of_a_layout.has_any(*read)
        if reads_a_layout or self._layout_reaches_python or (is_backward and self._layout_reaches_gradients):
            self.of_a_layout.add(results)
        self._layout_reaches_python |= reads_a_layout and isinstance(returned, (int, float))
        self._laid_out.add(
            [tensor for tensor in results if not tensor.is_contiguous() and not any(tensor is t for t in read)]
        )
        is_plain = (
            name.rstrip("_") in KEEP_SIGNS and not is_backward and not any(t.is_complex() for t in read + results)
        )
        if not is_plain or self.of_open_signs.has_any(*read):
            self.of_open_signs.add(results)
