"""The memory that a kernel sees: its arguments' storages, with every access checked, logged and reversible."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any, Iterator, NamedTuple

import numpy as np
import torch

from .elements import WIDTHS, Array, Function, cast, from_bits, to_bits
from .faults import MISALIGNED, OUT_OF_BOUNDS, KernelFault
from .ttir import Operation

SPACING = 44  # Storages lie 2**44 bytes apart, so that a stray pointer hits no other.
POISON = 0x7D  # A fresh buffer is full of this byte: NaN in float16, and large in the other types.

# By the address of a fresh buffer, which of its bytes nothing has written.
_unwritten: dict[int, Array] = {}


def poisoned(tensor: torch.Tensor) -> torch.Tensor:
    """It must be fresh."""
    storage = tensor.untyped_storage()
    if storage.nbytes():
        ctypes.memset(storage.data_ptr(), POISON, storage.nbytes())
        _unwritten[storage.data_ptr()] = np.ones(storage.nbytes(), bool)
        weakref.finalize(storage, _unwritten.pop, storage.data_ptr(), None)
    return tensor


def allocate(size: Any, stride: Any, dtype: torch.dtype) -> torch.Tensor:
    return poisoned(torch.empty_strided(size, stride, dtype=dtype, device="cpu"))


def count_unwritten(tensor: torch.Tensor) -> int:
    unwritten = Storage(tensor, "", 0).unwritten
    if unwritten is None:
        return 0
    first_bytes = torch.from_numpy(unwritten[:: tensor.element_size()].copy())
    return int(first_bytes.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).sum())


class Access(NamedTuple):
    verb: str
    operation: Operation
    width: int
    cells: Array
    blocks: Array  # For each cell.


class Storage:
    def __init__(self, tensor: torch.Tensor, name: str, number: int) -> None:
        address, size = tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes()
        self.name = name
        self.dtype = tensor.dtype
        self.base = (number + 1 << SPACING) + address % 256
        self.bytes = np.frombuffer((ctypes.c_char * size).from_address(address) if size else b"", np.uint8)
        self.accesses: list[Access] = []
        self.unwritten = _unwritten.get(address)
        if self.unwritten is not None and len(self.unwritten) != size:
            self.unwritten = None
        # What ATen writes is not seen, and shows only in that the poison is gone.
        if self.unwritten is not None and (self.bytes[self.unwritten] != POISON).any():
            self.unwritten = None
            _unwritten.pop(address)

    @property
    def is_written(self) -> bool:
        return any(access.verb != "loads" for access in self.accesses)

    def cells(self, width: int) -> Array:
        return self.bytes[: len(self.bytes) // width * width].view(f"i{width}")

    def differs(self, ours: Array, theirs: Array, may_round: bool) -> bool:
        """Of two of its contents."""
        if np.array_equal(ours, theirs):
            return False
        if not may_round or not self.dtype.is_floating_point:
            return True
        whole = len(ours) // self.dtype.itemsize * self.dtype.itemsize
        a, b = (torch.from_numpy(data[:whole].copy()).view(self.dtype).double().numpy() for data in (ours, theirs))
        changed = a[(a != b) & np.isfinite(a)]
        rounding = 16 * torch.finfo(self.dtype).eps
        return not np.allclose(a, b, rounding, rounding * np.abs(changed).mean() if changed.size else 0, True)


class Memory:
    def __init__(self) -> None:
        self.storages: list[Storage] = []
        self.unwritten_reads: list[tuple[Storage, Access]] = []
        self.zeroes_unwritten = False  # Otherwise such a read gets the poison.
        self._numbers: dict[int, int] = {}
        self._undo: list[tuple[Array, Array, Array]] = []

    def pointer_to(self, tensor: Any, name: str) -> int:
        tensor = getattr(tensor, "base", tensor)  # As from `triton.reinterpret`.
        number = self._numbers.setdefault(tensor.untyped_storage().data_ptr(), len(self.storages))
        if number == len(self.storages):
            self.storages.append(Storage(tensor, name, number))
        return int(self.storages[number].base + tensor.storage_offset() * tensor.element_size())

    def checkpoint(self) -> list[int]:
        return [len(self._undo), len(self.unwritten_reads), *(len(storage.accesses) for storage in self.storages)]

    def roll_back(self, checkpoint: list[int] | None = None) -> None:
        writes, reads, *accesses = checkpoint or [0] * (2 + len(self.storages))
        while len(self._undo) > writes:
            array, places, before = self._undo.pop()
            array[places] = before
        del self.unwritten_reads[reads:]
        for storage, count in zip(self.storages, accesses):
            del storage.accesses[count:]

    def forget(self) -> None:
        """The logs are several times as large as the tensors."""
        self._undo.clear()
        for storage in self.storages:
            storage.accesses.clear()

    def outcome(self) -> dict[int, Array]:
        """What the storages that have been written now hold."""
        return {number: storage.bytes.copy() for number, storage in enumerate(self.storages) if storage.is_written}

    def differs(self, ours: dict[int, Array], theirs: dict[int, Array], may_round: bool) -> bool:
        return ours.keys() != theirs.keys() or any(
            self.storages[number].differs(ours[number], theirs[number], may_round) for number in ours
        )

    def _reach(
        self, verb: str, operation: Operation, pointers: Array, mask: Array, blocks: Array
    ) -> Iterator[tuple[Storage, Array, Access]]:
        """Each storage that is touched, with the lanes that touch it. All arrays have one shape."""
        width = WIDTHS[operation.types[0].pointee]
        live = pointers[mask]
        if not live.size:
            return
        first, last = ((int(end) + (1 << SPACING - 1) >> SPACING) - 1 for end in (live.min(), live.max()))
        if first < 0 or last >= len(self.storages):
            raise KernelFault(OUT_OF_BOUNDS, f"it {verb} through a pointer that is near no argument")
        for number, storage in enumerate(self.storages[first : last + 1], first):
            lanes = mask if first == last else mask & (pointers + (1 << SPACING - 1) >> SPACING == number + 1)
            offsets = (live if first == last else pointers[lanes]) - storage.base
            if not offsets.size:
                continue
            low, high = offsets.min(), offsets.max() + width
            if low < 0 or high > len(storage.bytes):
                detail = f"it {verb} between bytes {low} and {high} of {storage.name}, which has {len(storage.bytes)}"
                raise KernelFault(OUT_OF_BOUNDS, detail)
            if np.bitwise_or.reduce(offsets) % width:
                raise KernelFault(MISALIGNED, f"it {verb} {width} bytes of {storage.name} at no multiple of that")
            storage.accesses.append(Access(verb, operation, width, offsets // width, blocks[lanes]))
            yield storage, lanes, storage.accesses[-1]

    def _read(self, storage: Storage, access: Access) -> Array:
        bits = storage.cells(access.width)[access.cells]
        if storage.unwritten is not None and (unwritten := storage.unwritten[access.cells * access.width]).any():
            self.unwritten_reads.append((storage, access._replace(cells=access.cells[unwritten])))
            bits[unwritten & self.zeroes_unwritten] = 0
        return bits

    def _assign(self, array: Array, places: Array, values: Array) -> None:
        self._undo.append((array, places, array[places]))
        array[places] = values

    def _write(self, storage: Storage, access: Access, bits: Array) -> None:
        self._assign(storage.cells(access.width), access.cells, bits)
        if storage.unwritten is not None:
            whole = len(storage.unwritten) // access.width * access.width
            self._assign(storage.unwritten[:whole].view(f"i{access.width}"), access.cells, 0)

    def load(self, operation: Operation, blocks: Array, pointers: Array, mask: Array, other: Array) -> Array:
        element = operation.types[0].pointee
        pointers, mask, blocks, bits = np.broadcast_arrays(pointers, mask, blocks, to_bits(other, element))
        bits = bits.copy()
        for storage, lanes, access in self._reach("loads", operation, pointers, mask, blocks):
            bits[lanes] = self._read(storage, access)
        return from_bits(bits, element)

    def store(self, operation: Operation, blocks: Array, pointers: Array, mask: Array, values: Array) -> None:
        bits = to_bits(values, operation.types[0].pointee)
        pointers, mask, blocks, bits = np.broadcast_arrays(pointers, mask, blocks, bits)
        for storage, lanes, access in self._reach("stores", operation, pointers, mask, blocks):
            self._write(storage, access, bits[lanes])

    def update(self, operation: Operation, function: Function, blocks: Array, *arrays: Array) -> Array:
        """An atomic instruction. `arrays` are the pointers, the mask, and the operands of `function`."""
        element = operation.types[0].pointee
        blocks, pointers, mask, *operands = np.broadcast_arrays(blocks, *arrays)
        old = np.zeros(pointers.shape, f"i{WIDTHS[element]}")
        for storage, lanes, access in self._reach("updates", operation, pointers, mask, blocks):
            given, before = [operand[lanes] for operand in operands], old[lanes]
            for turn in _turns(access.cells):
                part = access._replace(cells=access.cells[turn])
                before[turn] = self._read(storage, part)
                after = function(from_bits(before[turn], element), *(operand[turn] for operand in given))
                self._write(storage, part, to_bits(cast(after, element), element))
            old[lanes] = before
        return from_bits(old, element)


def _turns(cells: Array) -> list[Array]:
    """The lanes, in groups within which no two have one cell."""
    order = np.argsort(cells, kind="stable")
    ranks = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return list(np.split(order[np.argsort(ranks, kind="stable")], np.cumsum(np.bincount(ranks))[:-1]))
