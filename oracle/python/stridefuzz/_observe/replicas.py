"""Lets a function run in the caller's process and leave no trace.

Each tensor of the state is replaced, in whatever holds it, by a replica with the same layout and aliasing. The
caller's own tensors are never touched. Afterwards every holder gets its old contents back.
"""

from __future__ import annotations

import collections
import contextlib
import contextvars
import copy
import functools
import random
import sys
import types
from typing import Any, Callable, Iterator, Sequence

import torch
from torch import Tensor

from .._program.state import Holder, State, is_array, is_foundation_file, is_users, is_wrapper, slot_names
from .measure import has_history, is_strided


@contextlib.contextmanager
def generators_kept() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(
            torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else [])
        )
        stack.callback(random.setstate, random.getstate())
        if "numpy" in sys.modules:
            stack.callback(sys.modules["numpy"].random.set_state, sys.modules["numpy"].random.get_state())
        yield


def _refill(container: Any, items: Sequence[Any]) -> None:
    """Through the base class, since a subclass may forbid it. A loop over the container may be under way."""
    if not isinstance(container, dict):
        if len(items) != len(container) or any(a is not b for a, b in zip(items, container)):
            container.clear()
            (container.update if isinstance(container, set) else container.extend)(items)
        return
    base: Any = collections.OrderedDict if isinstance(container, collections.OrderedDict) else dict
    if len(items) != len(container) or any(key is not own for (key, _), own in zip(items, base.keys(container))):
        base.clear(container)
    for key, value in items:
        if base.get(container, key, container) is not value:
            base.__setitem__(container, key, value)


def _set_member(owner: object, name: str, value: object) -> None:
    """Only if it has changed, since a class such as an Enum forbids it."""
    if vars(owner).get(name, owner) is not value:
        setattr(owner, name, value)


class Replicas:
    def __init__(self, with_hooks: bool = True) -> None:
        """Without hooks, a replica has no `.grad` either."""
        self._with_hooks = with_hooks
        self._tensors: dict[int, tuple[Tensor, Tensor]] = {}
        self._storages: dict[int, torch.UntypedStorage] = {}

    def of(self, value: Any) -> Any:
        """What stands in for a value. Only tensors and the tuples around them are new objects."""
        if isinstance(value, Tensor):
            if id(value) not in self._tensors:
                is_lazy = torch.nn.parameter.is_lazy(value)
                with torch.inference_mode(not is_lazy and value.is_inference()), torch.enable_grad():
                    replica = (
                        type(value)(value.requires_grad, value.data.device, value.data.dtype)
                        if is_lazy
                        else self._replica(value)
                    )
                self._tensors.update({id(value): (value, replica), id(replica): (replica, replica)})
                if not is_lazy:  # Only now, since these may lead back to the tensor.
                    self._furnish(value, replica)
            return self._tensors[id(value)][1]
        if not isinstance(value, tuple):
            return value
        items = [self.of(item) for item in value]
        return value if all(a is b for a, b in zip(items, value)) else getattr(value, "_make", type(value))(items)

    def _replica(self, tensor: Tensor) -> Tensor:
        base = tensor._base
        is_plain = is_strided(tensor) and not is_wrapper(tensor)
        if is_plain and base is not None and base.dtype == tensor.dtype and base.requires_grad == tensor.requires_grad:
            return self._view(tensor, self.of(base))
        replica = self._elements(tensor) if is_plain else self._unusual(tensor)
        if isinstance(tensor, torch.nn.Parameter) or (is_plain and type(tensor) is not Tensor):
            replica = (
                torch.nn.Parameter(replica, False)
                if is_wrapper(tensor)
                else Tensor._make_subclass(type(tensor), replica)
            )
        if has_history(tensor):  # The caller's own graph must outlive our backward.
            return replica.copy_(replica.clone().requires_grad_())
        return replica.requires_grad_(tensor.requires_grad)

    def _furnish(self, tensor: Tensor, replica: Tensor) -> None:
        """Gives it the attributes, the gradient and the hooks."""
        if not is_wrapper(tensor):
            vars(replica).update({name: self.of(value) for name, value in vars(tensor).items()})
        if not tensor.requires_grad or has_history(tensor) is not False or not replica.is_leaf:
            return
        if not self._with_hooks:
            return
        replica.grad = self.of(tensor.grad)
        for hook in (tensor._backward_hooks or {}).values():
            replica.register_hook(hook)
        for hook in (getattr(tensor, "_post_accumulate_grad_hooks", None) or {}).values():
            replica.register_post_accumulate_grad_hook(hook)

    @staticmethod
    def _view(tensor: Tensor, base: Tensor) -> Tensor:
        view = base.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        return view.conj() if tensor.is_conj() != view.is_conj() else view

    def _elements(self, tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        if storage._cdata not in self._storages:
            self._storages[storage._cdata] = storage.clone()
        replica = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        replica.set_(self._storages[storage._cdata], tensor.storage_offset(), tensor.shape, tensor.stride())
        return replica.conj().detach() if tensor.is_conj() else replica

    def _unusual(self, tensor: Any) -> Tensor:
        if not is_wrapper(tensor):
            return tensor.detach().clone()
        if not hasattr(tensor, "__tensor_flatten__"):
            return copy.deepcopy(tensor.detach())
        names, context = tensor.__tensor_flatten__()
        inner = {name: self.of(getattr(tensor, name)) for name in names}
        return type(tensor).__tensor_unflatten__(inner, context, tensor.shape, tensor.stride())


class Contents:
    """What each holder of a state holds at one moment, so that it can be put back."""

    def __init__(self, state: State, package_state: Sequence[Holder] = ()) -> None:
        self._state = state
        self._holders: set[int] = set()
        self._entries: list[tuple[Callable[[Any], object], Any]] = []
        for _, owner, name in package_state:
            self._note(functools.partial(setattr, owner, name), getattr(owner, name))
        for _, value in state.objects.values():
            self._look_into(value)

    def install(self) -> None:
        for assign, value in self._entries:
            assign(value)

    def replaced(self, replicas: Replicas) -> Contents:
        """With a replica for each tensor."""
        twin = copy.copy(self)
        twin._entries = [(assign, replicas.of(value)) for assign, value in self._entries]
        return twin

    def _note(self, assign: Callable[[Any], object], value: object) -> None:
        self._entries.append((assign, value))

    def _look_into(self, value: Any) -> None:
        if isinstance(value, torch.Generator):
            self._note(value.set_state, value.get_state())
        elif isinstance(value, random.Random):
            self._note(value.setstate, value.getstate())
        elif isinstance(value, contextvars.ContextVar):
            if value.get(None) is not None:
                self._note(value.set, value.get())
        elif is_array(value):
            if value.flags.writeable:
                self._note(functools.partial(value.__setitem__, Ellipsis), value.copy())
        elif isinstance(value, types.FunctionType):
            self._look_into_function(value)
        elif isinstance(value, functools.partial):
            state = value.func, value.args, value.keywords, vars(value)
            self._note(lambda args: value.__setstate__((state[0], args, *state[2:])), value.args)  # type: ignore[attr-defined]
        elif isinstance(value, (type, types.ModuleType)):
            for name in [name for name in vars(value) if not name.startswith("__")] if is_users(value) else ():
                self._note(functools.partial(_set_member, value, name), vars(value)[name])
        elif value is not None and not isinstance(value, (Tensor, types.MethodType)):
            self._look_into_object(value)

    def _look_into_object(self, value: Any) -> None:
        attributes = getattr(value, "__dict__", None)
        if isinstance(value, torch.nn.Module):  # A lazy one changes its class.
            self._note(functools.partial(object.__setattr__, value, "__class__"), type(value))
        members = list(vars(value).values()) if isinstance(value, torch.nn.Module) else []
        for container in (value, attributes, *members):
            if isinstance(container, (dict, list, set, collections.deque)) and id(container) not in self._holders:
                self._holders.add(id(container))
                items = list(container.items() if isinstance(container, dict) else container)
                self._note(functools.partial(_refill, container), tuple(items))
        for name in slot_names(value):
            if hasattr(value, name):
                self._note(functools.partial(object.__setattr__, value, name), getattr(value, name))

    def _look_into_function(self, function: types.FunctionType) -> None:
        if is_foundation_file(function.__code__.co_filename):
            return
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):
                self._note(functools.partial(setattr, cell, "cell_contents"), cell.cell_contents)
        for namespace, name in self._state.globals.values():
            if namespace is function.__globals__:
                self._note(functools.partial(namespace.__setitem__, name), namespace[name])
        self._note(functools.partial(setattr, function, "__defaults__"), function.__defaults__)
        if function.__kwdefaults__:
            self._note(functools.partial(_refill, function.__kwdefaults__), tuple(function.__kwdefaults__.items()))
        self._look_into_object(function)


@contextlib.contextmanager
def on_replicas(state: State, package_state: Sequence[Holder] = ()) -> Iterator[Replicas]:
    contents, replicas = Contents(state, package_state), Replicas()
    try:
        contents.replaced(replicas).install()
        yield replicas
    finally:
        contents.install()
