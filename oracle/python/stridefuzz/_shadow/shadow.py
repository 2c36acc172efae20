"""A float64 run of a program that is not changed at all.

Each storage gets a shadow with the same elements in float64, and each ATen operator runs a second time on the
shadows. So casts, autocast, checks of dtypes, random draws and control flow all stay as they are. How far a tensor
lies from its shadow is eager's own rounding error.

One run may be lucky, so there can be more, with noise. They keep the shadows in the real precision, and move each
value that had to be rounded by a few more roundings. What is exact stays exact, and what is only copied stays equal.
"""

from __future__ import annotations

import contextlib
import weakref
from typing import Any, Callable, Iterator

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_map

from .._observe.measure import is_readable, is_strided, whole_storage
from .._observe.state_observer import generators_digest
from .._program.program import leaves_of
from .._program.state import is_wrapper

PART_OF = {torch.complex64: torch.float32, torch.complex128: torch.float64}
# A relative noise. Half precision has no digits to spare, and compilers round it less often than eager does.
NOISE = {torch.float64: 2.0**-49, torch.float32: 2.0**-20, torch.float16: 2.0**-11, torch.bfloat16: 2.0**-8}
# Terms can cancel in these, and then a result looks exact although its order matters.
NOISE_PERIOD = 65_521  # A model's weights get noise that repeats, which is far quicker. A prime fits no row.
ACCUMULATING = ("sum", "mean", "mm", "dot", "mv", "convolution", "var", "norm", "index_add", "avg_pool")
SORTING = {"sort": 1, "topk": 2}  # The place of `dim` among the arguments.


def _part_of(dtype: torch.dtype) -> torch.dtype:
    return PART_OF.get(dtype, dtype)


def _widened(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else dtype


def _can_shadow(tensor: Tensor) -> bool:
    return is_strided(tensor) and not tensor.is_meta and not tensor._is_zerotensor() and is_readable(tensor)


def _on_tensors(change: Callable[[Tensor], Tensor], values: Any) -> Any:
    return tree_map(lambda value: change(value) if isinstance(value, Tensor) else value, values)


def _mark_undefined(real: Tensor, shadow: Tensor) -> None:
    real.zero_()
    shadow.fill_(float("nan") if shadow.is_floating_point() else 1)


@contextlib.contextmanager
def _float64_by_default() -> Iterator[None]:
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(usual)


class Shadows:
    def __init__(self, noise: int = 0) -> None:
        """Runs with noise are numbered from 1. They come in pairs, with opposite signs."""
        self.has_decided = False  # Rounding has decided a size, or something that Python got to see.
        self.number_error = 0.0  # The largest relative error of a float that Python got.
        self._memories: dict[int, tuple[Any, dict[torch.dtype, Tensor]]] = {}
        self._sweep_at = 256
        # What the last operator cast down, if it did: its result, and the shadow of its operand.
        self._just_narrowed: tuple[weakref.ref[Tensor], Tensor] | None = None
        self._sign = (-1) ** noise if noise else 0
        self._generator = torch.Generator().manual_seed((noise + 1) // 2)

    def _memory(self, storage: torch.UntypedStorage, dtype: torch.dtype) -> Tensor:
        if len(self._memories) > self._sweep_at:
            self._memories = {key: entry for key, entry in self._memories.items() if not entry[0].expired()}
            self._sweep_at = len(self._memories) + 256
        if storage._cdata not in self._memories:
            self._memories[storage._cdata] = (StorageWeakRef(storage), {})
        by_dtype = self._memories[storage._cdata][1]
        old = by_dtype.get(dtype)
        if old is None or old.numel() < storage.nbytes() // torch.empty(0, dtype=dtype).element_size():
            with torch.inference_mode(False):
                by_dtype[dtype] = whole_storage(storage, dtype).to(_widened(dtype), copy=True)
                if old is not None:
                    by_dtype[dtype][: old.numel()] = old
        return by_dtype[dtype]

    def of(self, tensor: Tensor) -> Tensor:
        memory = self._memory(tensor.untyped_storage(), _part_of(tensor.dtype))
        shadow = torch.empty(0, dtype=_widened(tensor.dtype), device=tensor.device)
        shadow.set_(memory.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())
        shadow = shadow.conj() if tensor.is_conj() else shadow
        return torch._neg_view(shadow) if tensor.is_neg() else shadow

    def run(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any], written: list[Tensor]) -> Any:
        """Calls the operator on the real tensors and on their shadows. Returns the real result."""
        name = func._schema.name.partition("::")[2]
        tensors = [leaf for leaf in leaves_of([args, kwargs]) if isinstance(leaf, Tensor)]
        if name in ("resize_", "resize_as_") and _can_shadow(args[0]):
            return self._resize(func, args, kwargs)
        moves_no_data = func.is_view or torch.Tag.inplace_view in func.tags or name in ("set_", "_unsafe_view")
        if moves_no_data or not all(_can_shadow(tensor) for tensor in tensors):
            return func(*args, **kwargs)

        if name == "_to_copy" and torch._C._current_graph_task_id() < 0:
            self._note_cast(args[0], kwargs.get("dtype") or args[0].dtype)
        if "c10d" in func.namespace:  # Other ranks would have to take part in a second call.
            returned = func(*args, **kwargs)
            for tensor in [*tensors, *leaves_of(returned)]:
                if isinstance(tensor, Tensor) and not is_wrapper(tensor) and (name.endswith("_") or tensor is returned):
                    self._store(tensor, tensor)
            return returned
        wide = tree_map(self._widen, (args, kwargs))
        generators = generators_digest() if torch.Tag.nondeterministic_seeded in func.tags else None
        returned = func(*args, **kwargs)
        real = [*written, *leaves_of(returned)]
        if generators is not None and (kwargs.get("generator") is not None or generators != generators_digest()):
            is_dropout = name == "native_dropout" and args[1] < 1
            precise = [wide[0][0] * returned[1] / (1 - args[1]), returned[1]] if is_dropout else real
        elif "empty" in name and func.namespace == "aten" and isinstance(returned, Tensor) and _can_shadow(returned):
            part = _part_of(returned.dtype)
            storage = returned.untyped_storage()
            _mark_undefined(whole_storage(storage, part), self._memory(storage, part))
            return returned
        else:
            precise = self._precise(func, name, (args, kwargs), wide, written, real)
        for one, other in zip(real, precise):
            self._store(one, other)
        is_narrowed = (
            name == "_to_copy" and returned.is_floating_point() and returned.element_size() < args[0].element_size()
        )
        self._just_narrowed = (weakref.ref(returned), wide[0][0]) if is_narrowed else None
        return returned

    def _note_cast(self, source: Tensor, dtype: torch.dtype) -> None:
        """A cast that is cast straight back is there to round, so the shadow must be rounded too."""
        if self._just_narrowed is None or not dtype.is_floating_point or dtype == source.dtype:
            return
        narrowed, operand = self._just_narrowed[0](), self._just_narrowed[1]
        if narrowed is not None and narrowed.is_set_to(source):
            self.of(source).copy_(operand.to(source.dtype))

    def _widen(self, value: Any) -> Any:
        return self.of(value) if isinstance(value, Tensor) else _widened(value) if type(value) is torch.dtype else value

    def _resize(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        storage, part = args[0].untyped_storage(), _part_of(args[0].dtype)
        old = self._memory(storage, part).numel()
        returned = func(*args, **kwargs)
        _mark_undefined(whole_storage(storage, part)[old:], self._memory(storage, part)[old:])
        return returned

    def _precise(
        self, func: Any, name: str, given: Any, wide: Any, written: list[Tensor], real: list[Any]
    ) -> list[Any]:
        """What the operator writes and returns, given the shadows."""
        shadow_of = {id(one): other for one, other in zip(leaves_of(given), leaves_of(wide))}

        def call(arguments: Any) -> list[Any]:
            with _float64_by_default():
                returned = func(*arguments[0], **arguments[1])
            return [*(shadow_of[id(tensor)] for tensor in written), *leaves_of(returned)]

        try:
            precise = call(wide)
        except Exception:  # It has no kernel for float64. Then it at least passes on the errors of its operands.
            precise = real
            if not written:
                narrow = _on_tensors(lambda tensor: shadow_of[id(tensor)].to(tensor.dtype), given)
                with contextlib.suppress(Exception):
                    precise = leaves_of(func(*narrow[0], **narrow[1]))
            return [self._with_noise(one, other, other, True) for one, other in zip(real, precise)]
        if name in SORTING and not wide[1].get("stable") and not written and wide[0][0].dim() > 0:
            place = SORTING[name] if func._overloadname != "stable" else len(wide[0])
            dim = wide[0][place] if place < len(wide[0]) else wide[1].get("dim", -1)
            backwards = call(((wide[0][0].flip(dim), *wide[0][1:]), wide[1]))
            precise[1] = wide[0][0].size(dim) - 1 - backwards[1]  # Equal keys may come in any order.
        if not self._sign:
            return precise
        return self._noisy(
            name, real, precise, None if written else lambda: call(self._jittered(given, shadow_of)), wide
        )

    def _jittered(self, given: Any, shadow_of: dict[int, Tensor]) -> Any:
        def jitter(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return self._widen(value)
            shadow = shadow_of[id(value)]
            jittered = self._jitter(shadow, value.dtype)
            return shadow.clone() if jittered is shadow else jittered  # Batch norm writes without saying so.

        return tree_map(jitter, given)

    def _noisy(
        self, name: str, real: list[Any], precise: list[Any], rerun: Callable[[], list[Any]] | None, wide: Any
    ) -> list[Any]:
        floats = [t for t in leaves_of(wide) if isinstance(t, Tensor) and t.is_floating_point()]
        cancels = any(word in name for word in ACCUMULATING) and any((t.bfloat16() != t).any() for t in floats)
        moved = precise
        if rerun is not None:
            with contextlib.suppress(Exception):
                moved = rerun()
        return [self._with_noise(*results, cancels) for results in zip(real, precise, moved)]

    def _jitter(self, values: Tensor, dtype: torch.dtype) -> Tensor:
        size = NOISE.get(_part_of(dtype))
        if size is None:
            return values
        is_large = values.numel() > 2 * NOISE_PERIOD
        shape = (NOISE_PERIOD,) if is_large else values.shape
        noise = torch.rand(shape, generator=self._generator, dtype=torch.float64, device="cpu") * 2 - 1
        factors = 1 + self._sign * size * noise.to(values.device)
        if not is_large:
            return values * factors
        jittered = values.to(torch.promote_types(values.dtype, torch.float64), copy=True)
        for part in jittered.as_strided((jittered.numel(),), (1,)).split(NOISE_PERIOD):
            part.mul_(factors[: len(part)])
        return jittered

    def _with_noise(self, real: Any, precise: Any, moved: Any, rounds_everywhere: bool) -> Any:
        """`moved` is the result for operands that are a little off."""
        is_fit = all(isinstance(t, Tensor) and _can_shadow(t) and t.shape == real.shape for t in (real, precise, moved))
        if not self._sign or not is_fit or _part_of(real.dtype) not in NOISE:
            return precise
        noisy = self._jitter(moved, real.dtype).to(real.dtype)
        rounded = precise.to(real.dtype)
        return torch.where(((rounded != precise) | rounds_everywhere) & noisy.isfinite(), noisy, rounded)

    def _store(self, real: Any, precise: Any) -> None:
        if isinstance(real, float) and isinstance(precise, float):
            error = abs(real - precise) / abs(real) if real else 0
            self.number_error = max(self.number_error, min(error, 1.0), NOISE[torch.float32])
        elif isinstance(real, int):
            self.has_decided |= real != precise
        elif isinstance(real, Tensor) and _can_shadow(real):
            if not isinstance(precise, Tensor) or precise.shape != real.shape:
                self.has_decided |= real.dtype != torch.uint8  # That is a kernel's own workspace.
                precise = real
            shadow = self.of(real)
            is_expanded = any(stride == 0 and size > 1 for size, stride in zip(real.shape, real.stride()))
            if shadow.data_ptr() != precise.data_ptr() and not is_expanded:
                shadow.copy_(precise)
            by_dtype = self._memories[real.untyped_storage()._cdata][1]
            for other in by_dtype.keys() - {_part_of(real.dtype)}:
                del by_dtype[other]
