"""A quick look at what a call has left. What differs here by more than a few roundings is for the oracle to judge."""

from __future__ import annotations

import math
from typing import Any, Iterable, Mapping, NamedTuple

import torch
from torch import Tensor

from .._observe.measure import is_readable, is_strided
from .._program.state import State, is_array, is_distributed, is_wrapper

# The error that needs no second look, as a share of an element's size plus that of a typical element.
ROUNDING = {torch.float64: 2.0**-36, torch.float32: 2.0**-15, torch.float16: 2.0**-8, torch.bfloat16: 2.0**-5}
PART_OF = {torch.complex64: torch.float32, torch.complex128: torch.float64}
SAMPLE = 4096
CHUNK = 1 << 20  # Elements that are compared at once, so that the temporaries stay small.
NOISE_BESIDE_OTHERS = 2.0**-7  # A gradient that is zero but for rounding is as small as this share of their rounding.


def rounding_of(dtype: torch.dtype) -> float:
    return ROUNDING.get(PART_OF.get(dtype, dtype), 0.0)


def typical_size(tensor: Tensor) -> float:
    """The root mean square of some of its elements, without zeros and without the huge numbers of a mask."""
    flat = tensor.detach().reshape(-1)
    sizes = flat[:: len(flat) // SAMPLE | 1].abs().double()
    sizes = sizes[(sizes > 0) & (sizes < 1e30)]
    return float(sizes.clamp(max=100 * sizes.median()).square().mean().sqrt()) if len(sizes) else 0.0


def error_of(right: Tensor, given: Tensor, floor: float = 0.0) -> tuple[float, int]:
    """The largest relative error, and the place of that element."""
    if right.shape != given.shape or right.dtype != given.dtype:
        return math.inf, 0
    if torch.equal(right, given):
        return 0.0, 0
    if not rounding_of(right.dtype):
        return math.inf, int((right != given).reshape(-1).byte().argmax())
    scale, worst = typical_size(right) + floor, (0.0, 0)
    wide = torch.promote_types(right.dtype, torch.float32)
    for number, pair in enumerate(zip(right.reshape(-1).split(CHUNK), given.reshape(-1).split(CHUNK))):
        a, b = (part.to(wide) for part in pair)
        errors = ((a - b).abs() / (a.abs() + scale)).nan_to_num_(math.inf, math.inf)
        error, place = errors.masked_fill_((a == b) | (a.isnan() & b.isnan()), 0).max(0)
        worst = max(worst, (float(error), number * CHUNK + int(place)))
    return worst


def _elements_of(value: Any) -> Tensor | None:
    if is_array(value):
        return torch.tensor(value.tolist(), dtype=torch.float64 if value.dtype.kind == "f" else None)
    if is_wrapper(value):  # Only a gradient comes here whole.
        return _elements_of(value.detach().to_local()) if is_distributed(value) else None
    if value.is_meta or not is_strided(value):
        return value.detach().to_dense() if value.layout in (torch.sparse_coo, torch.sparse_csr) else None
    is_float8 = value.is_floating_point() and value.element_size() == 1
    return (value.detach().float() if is_float8 else value.detach()) if is_readable(value) else None


class Outcome:
    """It keeps the tensors themselves, so they must not be written before it is compared."""

    def __init__(self, roots: Iterable[tuple[str, object]], is_of_a_graph: bool = False) -> None:
        state = State(is_of_a_graph).add(roots)
        self.facts: dict[str, object] = dict(state.values)
        self.tensors: dict[str, Tensor] = {}
        self.unobserved = state.unobserved
        firsts: dict[tuple[str, int], str] = {}
        for path, value in {**state.tensors, **state.gradients}.items():
            elements = _elements_of(value)
            if elements is not None:
                self.tensors[path] = elements
            elif not value.is_meta and not is_strided(value):
                self.unobserved.add(path)
            if not is_array(value) and is_strided(value) and path not in state.gradients:
                self._note_facts(path, value, firsts)

    def _note_facts(self, path: str, tensor: Tensor, firsts: dict[tuple[str, int], str]) -> None:
        base = tensor if tensor._base is None else tensor._base
        # A way through NumPy gives the same memory another storage.
        memory = 0 if tensor.is_meta else tensor.untyped_storage().data_ptr()
        storage = firsts.setdefault(("storage", memory or tensor.untyped_storage()._cdata), path)
        self.facts[f"the sizes and dtype of {path}"] = (tuple(tensor.shape), tensor.dtype)
        self.facts[f"requires_grad of {path}"] = tensor.requires_grad
        self.facts[f"the first tensor on the storage of {path}"] = storage
        self.facts[f"the first tensor with the base of {path}"] = firsts.setdefault(("base", base._cdata), path)
        self.facts[f"the first path of {path}"] = firsts.setdefault(("object", tensor._cdata), path)
        if not path.startswith("output") or storage != path:
            strides = [stride for stride, size in zip(tensor.stride(), tensor.shape) if size > 1]
            self.facts[f"the strides and offset of {path}"] = (strides, tensor.storage_offset())


class Difference(NamedTuple):
    subject: str
    message: str
    error: float = 0.0  # Of a tensor's values. It is 0 for a fact.


def _around(tensor: Tensor, place: int) -> list[Any]:
    return list(tensor.reshape(-1)[place : place + 4].tolist())


def differences(
    eager: Outcome, target: Outcome, rounding: float = 0.0, excused: Mapping[str, float] | None = None
) -> list[Difference]:
    """`rounding` is that of the coarsest dtype on the way. `excused` has what the oracle has passed before."""
    excused = excused or {}
    found = []
    for subject in [*eager.facts, *(fact for fact in target.facts if fact not in eager.facts and "._" not in fact)]:
        right, given = (side.facts.get(subject, "missing") for side in (eager, target))
        are_floats = isinstance(right, float) and isinstance(given, float)
        if right != given and subject not in excused and not (are_floats and math.isclose(right, given, rel_tol=1e-6)):  # type: ignore[arg-type]
            found.append(Difference(subject, f"{subject} is {right} in eager, and {given} when compiled"))
    gradients = [tensor for path, tensor in eager.tensors.items() if "grad" in path and rounding_of(tensor.dtype)]
    floor = NOISE_BESIDE_OTHERS * max(map(typical_size, gradients), default=0.0)
    for path, right in eager.tensors.items():
        given = target.tensors.get(path)
        if given is None or right.shape != given.shape:
            continue
        error, place = error_of(right, given, floor * ("grad" in path))
        if error > max(rounding, rounding_of(right.dtype), excused.get(path, 0.0)):
            values = f"eager has {_around(right, place)}, and the compiled code {_around(given, place)}"
            found.append(Difference(path, f"{path} differs from element {place} on: {values}", error))
    return found
