"""A program's state: every tensor and plain value that can be reached from some roots, each under its path.

The walk is breadth first, so that an object has its shortest path. It goes into containers, objects, modules,
optimizers and wrapper subclasses. Of functions, classes and Python modules, it goes only into the user's own.
Installed packages are too large for that, so `tensors_of_packages` finds the globals in them that hold tensors.
"""

from __future__ import annotations

import collections
import contextlib
import contextvars
import dis
import enum
import functools
import itertools
import math
import os
import random
import re
import sys
import sysconfig
import threading
import types
import zlib
from typing import Any, Iterable, Iterator, NamedTuple, Tuple

import torch
from torch import Tensor

Edges = Iterable[Tuple[str, object]]


class Holder(NamedTuple):
    path: str
    owner: object  # A Python module or a class.
    name: str


MOST_VALUES = 200_000
LONGEST_TEXT = 80
ADDRESS = re.compile(r" at 0x[0-9a-f]{6,}(?=>)")  # In the text of an object.
LONG_CONTAINER = 1000  # In a longer one, the items that must be exactly equal are one value together.
PACKAGE_FOLDERS = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
PYTORCH = os.path.dirname(torch.__file__) + os.sep
OUR_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep if "__file__" in globals() else PYTORCH
# What these hold is about the process, and not about the computation.
PLUMBING = {"_abc", "_io", "_pytest", "_thread", "logging", "re", "threading", "typing", "unittest", "weakref"}
PLUMBING |= {"triton"}  # A kernel keeps its compilations.
NAMED_VALUES = (bytes, complex, enum.Enum, os.PathLike, range, slice, str, type(...))
TORCH_VALUES = (torch.device, torch.dtype, torch.layout, torch.memory_format)
MODULE_INTERNALS = set(vars(torch.nn.Module())) - {"training"} | {"_compiled_call_impl"}
BOOKMARK = "stridefuzz_bookmark"  # In sys.modules, which keeps the order of loading.

_before_the_bookmark: dict[str, None] = {}


def _is_installed(file: str) -> bool:
    return any(folder in file for folder in PACKAGE_FOLDERS)


def is_foundation_file(file: str) -> bool:
    """Of Python itself, of PyTorch, or of this package."""
    return file.startswith((PYTORCH, OUR_PACKAGE)) or (file.startswith(STANDARD_LIBRARY) and not _is_installed(file))


def is_library_file(file: str) -> bool:
    return is_foundation_file(file) or _is_installed(file)


def is_wrapper(tensor: Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__


def is_distributed(tensor: Tensor) -> bool:
    return any(kind.__name__ == "DTensor" for kind in type(tensor).__mro__)


def is_array(value: object) -> bool:
    return type(value).__module__ == "numpy" and hasattr(value, "dtype")


def slot_names(value: object) -> list[str]:
    members = [member for kind in type(value).__mro__ if "__slots__" in vars(kind) for member in vars(kind).values()]
    return [member.__name__ for member in members if isinstance(member, types.MemberDescriptorType)]


def is_users(value: Any) -> bool:
    """Of a function, a class or a Python module."""
    if isinstance(value, types.FunctionType):
        return not is_library_file(value.__code__.co_filename)
    module = value if isinstance(value, types.ModuleType) else sys.modules.get(value.__module__)
    file = vars(module).get("__file__") if module is not None else None
    return not is_library_file(file) if file else module is None or module.__name__ == "__main__"


def _plain(value: Any) -> str | float | None:
    """How the harness gets a plain value, or None if it is not one."""
    if value is None or isinstance(value, bool):
        return repr(value)
    if isinstance(value, (int, float)) and not is_array(value):  # NumPy's float64 is a float.
        return value if abs(value) < 2**53 or (isinstance(value, float) and math.isfinite(value)) else repr(value)
    if torch.nn.parameter.is_lazy(value):
        return "a tensor that is not initialized"
    if isinstance(value, torch.Generator):
        return f"a generator in state {zlib.crc32(bytes(value.get_state().tolist())):08x}"
    if isinstance(value, random.Random):
        return f"a generator in state {zlib.crc32(repr(value.getstate()).encode()):08x}"
    if isinstance(value, (set, frozenset)):
        return _abridged("{" + ", ".join(sorted(str(_plain(item) or "?") for item in value)) + "}")
    return _abridged(ADDRESS.sub("", repr(value))) if isinstance(value, NAMED_VALUES + TORCH_VALUES) else None


def _abridged(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}... ({zlib.crc32(ascii(text).encode()):08x})"


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _assigned_globals(code: types.CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "STORE_GLOBAL"]


def _holds_a_tensor(value: Any, depth: int = 3) -> bool:
    kind = type(value)  # Unlike isinstance, this asks a lazy proxy nothing.
    if issubclass(kind, (Tensor, torch.nn.Module)):
        return True
    if depth == 0 or issubclass(kind, (types.ModuleType, types.FunctionType, type, str)):
        return False
    members: Iterable[object] = ()
    if issubclass(kind, (dict, list, tuple)):
        members = dict.values(value) if issubclass(kind, dict) else value
    elif issubclass(kind, threading.local):
        members = vars(value).values()
    else:
        with contextlib.suppress(AttributeError):
            members = object.__getattribute__(value, "__dict__").values()
    return any(_holds_a_tensor(member, depth - 1) for member in itertools.islice(members, LONG_CONTAINER))


def _modules_of_packages() -> dict[str, None]:
    """Their names, oldest first. Any of them may import PyTorch later."""
    found = dict(_before_the_bookmark)
    for name in reversed(list(itertools.takewhile(BOOKMARK.__ne__, reversed(sys.modules)))):
        file = _globals_of(name).get("__file__") or ""
        if _is_installed(file) and not is_foundation_file(file):
            found[name] = None
    return found


def _globals_of(name: str) -> dict[str, Any]:
    module = sys.modules.get(name)
    return getattr(module, "__dict__", {}) if issubclass(type(module), types.ModuleType) else {}


def bookmark_modules() -> None:
    """Before a fork. A child that looked through all modules would copy a page or two for each."""
    _before_the_bookmark.update(_modules_of_packages())
    sys.modules[BOOKMARK] = sys.modules.pop(BOOKMARK, types.ModuleType(BOOKMARK))


def tensors_of_packages() -> list[Holder]:
    """The globals and class attributes that hold a tensor now, in the installed packages that use PyTorch."""
    found = []
    for name in _modules_of_packages():
        module, names = sys.modules.get(name), _globals_of(name)
        if "torch" not in names:
            continue
        classes = [value for value in names.values() if issubclass(type(value), type) and value.__module__ == name]
        for path, owner in [(name, module), *((f"{name}.{kind.__name__}", kind) for kind in classes)]:
            held = [key for key, value in vars(owner).items() if not key.startswith("__") and _holds_a_tensor(value)]
            found += [Holder(f"{path}.{key}", owner, key) for key in held]
    return found


def _attributes(path: str, value: object, hidden: Iterable[str] = ()) -> Edges:
    found = {name: getattr(value, name) for name in slot_names(value) if hasattr(value, name)}
    found.update(getattr(value, "__dict__", {}))
    for name in sorted(found.keys() - hidden):
        item = found[name]
        if not name.startswith(("__", "_dynamo", "_torchdynamo")) or isinstance(item, types.FunctionType):
            yield f"{path}.{name}", item


class State:
    def __init__(self, is_of_a_graph: bool = False) -> None:
        """A graph sees neither the hooks, the attributes nor the `.grad` of a plain tensor."""
        self._is_of_a_graph = is_of_a_graph
        self.tensors: dict[str, Any] = {}  # With NumPy's arrays.
        self.wrappers: dict[str, Tensor] = {}  # Their inner tensors are among the others.
        self.gradients: dict[str, Tensor] = {}
        self.values: dict[str, str | float] = {}
        self.iterators: dict[str, Iterator[object]] = {}
        self.unobserved: set[str] = set()  # Paths.
        self.globals: dict[tuple[int, str], tuple[dict[str, Any], str]] = {}
        self.objects: dict[int, tuple[str, Any]] = {}  # All that was visited and can change, with its first path.

    def add(self, roots: Edges) -> State:
        pending = collections.deque(roots)
        optimizers: list[tuple[str, object]] = []  # They wait, so that parameters are named after their modules.
        while pending or optimizers:
            is_late = not pending
            path, value = optimizers.pop(0) if is_late else pending.popleft()
            if len(self.values) > MOST_VALUES and _plain(value) is not None:
                self.unobserved.add(path.rpartition("[")[0] or path)
            elif issubclass(type(value), torch.optim.Optimizer) and not is_late:
                optimizers.append((path, value))
            else:
                pending.extend(self._visit(path, value))
        return self

    def _visit(self, path: str, value: Any) -> Edges:
        if type(value).__module__.partition(".")[0] in PLUMBING and not isinstance(value, threading.local):
            return ()
        if type(value).__name__ == "AsyncCollectiveTensor":  # A compiled graph has waited for it already.
            value = value.trigger_wait()
        while path in self.values:  # A global with the name of a parameter.
            path += "'"
        plain = _plain(value)
        if plain is None and (isinstance(value, Tensor) or is_array(value)):
            return self._visit_tensor(path, value)
        if isinstance(value, (torch.Generator, random.Random, set)):
            self.objects.setdefault(id(value), (path, value))
        if plain is not None:
            self.values[path] = plain
            return ()
        is_code = isinstance(value, (types.FunctionType, types.MethodType, types.ModuleType, type, functools.partial))
        if id(value) in self.objects and not isinstance(value, tuple):
            if not is_code:
                self.values[path] = f"the object {self.objects[id(value)][0]}"
            return ()
        self.objects[id(value)] = (path, value)
        return self._inside_code(path, value) if is_code else self._inside_data(path, value)

    def _visit_tensor(self, path: str, tensor: Any) -> Edges:
        is_first = self.objects.setdefault(id(tensor), (path, tensor))[0] == path
        self.values[path] = "an array" if is_array(tensor) else "a tensor"
        has_more = is_first and isinstance(tensor, Tensor) and not self._is_of_a_graph
        if has_more and tensor.requires_grad and tensor.grad is not None:
            self.gradients[f"{path}.grad"] = tensor.grad
        if is_array(tensor) and tensor.dtype.kind not in "biufc":
            self.unobserved.add(path)
        elif is_array(tensor) or not is_wrapper(tensor):
            self.tensors[path] = tensor
        else:
            self.wrappers[path] = tensor
        return self._inside_tensor(path, tensor) if has_more or (is_first and path in self.wrappers) else ()

    def _inside_tensor(self, path: str, tensor: Tensor) -> Edges:
        if is_distributed(tensor):
            yield f"{path}.placements", f"{tensor.placements} on {tensor.device_mesh.mesh.tolist()}"
            yield f"{path}.shape", str(list(tensor.shape))
        yield from _attributes(path, tensor, ["_spec"] if is_distributed(tensor) else [])
        for hooks in (tensor._backward_hooks, getattr(tensor, "_post_accumulate_grad_hooks", None)):
            yield from ((f"{path}.hook", hook) for hook in (hooks or {}).values() if not self._is_of_a_graph)

    def _inside_code(self, path: str, value: Any) -> Edges:
        if isinstance(value, types.MethodType):
            yield from (("self" if path == "fn" else f"{path}.__self__", value.__self__), (path, value.__func__))
        elif isinstance(value, functools.partial):
            yield from ((path, value.func), (f"{path}.args", value.args), (f"{path}.keywords", value.keywords))
        elif isinstance(value, types.FunctionType):
            yield from self._inside_function(path, value)
        elif is_users(value):
            yield from _attributes(value.__name__, value)
            yield from ((base.__name__, base) for base in getattr(value, "__bases__", ()))

    def _inside_function(self, path: str, function: types.FunctionType) -> Edges:
        if hasattr(function, "__wrapped__"):
            yield path, function.__wrapped__
        if is_foundation_file(function.__code__.co_filename):
            return
        # Following all that a package's function names would lead through the whole package.
        names = _names_in(function.__code__) if is_users(function) else _assigned_globals(function.__code__)
        for name in dict.fromkeys(names):
            variable = (id(function.__globals__), name)
            if name in function.__globals__ and name != "__name__" and variable not in self.globals:
                self.globals[variable] = (function.__globals__, name)
                yield name, function.__globals__[name]
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # Nothing has been assigned to it yet.
                if is_users(function) or _holds_a_tensor(cell.cell_contents):
                    yield name, cell.cell_contents
        if not is_users(function):
            return
        for place, default in enumerate(function.__defaults__ or ()):
            if _plain(default) is None:
                yield f"{function.__name__}.__defaults__[{place}]", default
        for name, default in (function.__kwdefaults__ or {}).items():
            if _plain(default) is None:
                yield f"{function.__name__}.__kwdefaults__[{name!r}]", default
        yield from _attributes(function.__name__, function, {"__wrapped__"})

    def _inside_data(self, path: str, value: Any) -> Edges:
        kind = type(value)
        if isinstance(value, (staticmethod, classmethod)):
            yield path, value.__func__
        elif isinstance(value, (list, tuple, collections.deque, dict)):
            self.values[path] = f"a {kind.__name__} of length {len(value)}"
            if isinstance(value, dict) and all(type(key) in (str, int) for key in dict.keys(value)):
                self.values[f"the order of {path}"] = _abridged(repr(list(value)))
            yield from self._items(path, value) if len(value) <= LONG_CONTAINER else self._long_items(path, value)
            yield from _attributes(path, value, value.keys() if isinstance(value, dict) else ())
        elif isinstance(value, (collections.abc.MappingView, types.MappingProxyType)):
            items: Any = value.items() if isinstance(value, types.MappingProxyType) else value
            yield f"list({path})", list(items)
        elif isinstance(value, contextvars.ContextVar):
            yield f"{path}.get()", value.get(None)
        elif isinstance(value, collections.abc.Iterator):
            self.values[path] = "an iterator"
            self.iterators[path] = value
        elif isinstance(value, torch.nn.Module):
            self.values[path] = "a module"
            yield from self._inside_module(path, value)
        elif isinstance(value, torch.optim.Optimizer):
            self.values[path] = "an optimizer"
            yield from _attributes(path, value, [name for name in vars(value) if name.startswith("_")])
        elif kind.__module__.startswith(("torch._", "torch.distributed")) or isinstance(
            value, (types.BuiltinFunctionType, property)
        ):
            return
        elif hasattr(value, "__dict__") or slot_names(value) or kind is object:
            self.values[path] = "an object"
            yield from _attributes(path, value)
        elif not callable(value) and not hasattr(value, "__get__"):
            self.unobserved.add(path)
        if is_users(kind) and "_field_defaults" not in vars(kind):  # The class that namedtuple() makes has no state.
            yield kind.__name__, kind

    def _items(self, path: str, container: Any) -> Edges:
        if not isinstance(container, dict):
            fields = getattr(container, "_fields", ())
            for place, item in enumerate(container):
                yield f"{path}.{fields[place]}" if fields else f"{path}[{place}]", item
            return
        for place, (key, item) in enumerate(dict.items(container)):
            if isinstance(key, (str, int, tuple, enum.Enum)) and "0x" not in repr(key):
                yield f"{path}[{key!r}]", item
            else:
                yield f"{path}[{self.objects.get(id(key), (f'key {place}',))[0]}]", item

    def _long_items(self, path: str, container: Any) -> Edges:
        digest = 0
        for item_path, item in self._items(path, container):
            if item is None or type(item) in (bool, int, str, bytes):
                digest = zlib.crc32(ascii((item_path, item)).encode(), digest)
            else:
                yield item_path, item
        self.values[path] = f"{self.values[path]}, whose integers and strings have the hash {digest:08x}"

    @staticmethod
    def _inside_module(path: str, module: Any) -> Edges:
        for members in (module._parameters, module._buffers, module._modules):
            for name, item in members.items():
                yield f"{path}[{name}]" if name.isdigit() else f"{path}.{name}", item
        yield from _attributes(path, module, MODULE_INTERNALS)
        for hooks in (
            module._forward_pre_hooks,
            module._forward_hooks,
            module._backward_hooks,
            module._backward_pre_hooks,
        ):
            yield from ((f"{path}.hook", hook) for hook in hooks.values())
