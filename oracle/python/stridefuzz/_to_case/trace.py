"""Records what a Python function does to tensors, as the statements of a case.

A dispatch mode sees the ATen operators. A function mode above it sees what never reaches the
dispatcher: sizes, `.data`, `requires_grad_`, `backward`, and calls that may return their argument.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, Callable, Iterator
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .._program.program import leaves_of, tensors_in
from .._torch_internals import CORE, DYNAMO, REDISPATCH, VERSION_COUNTERS
from .case_text import Block, CannotKeep, Text, constant, operator_name
from .import_arguments import literal, shares_counter
from .traced_int import TracedInt, text_of

Keywords = Any  # dict[str, Any], as torch passes them.
SIZE_READERS = {"size": "sym_size.int", "shape": "sym_size.int", "stride": "sym_stride.int"}
SIZE_READERS.update(sym_size="sym_size.int", sym_stride="sym_stride.int")
NUMBER_READERS = {"numel": "sym_numel", "sym_numel": "sym_numel", "nelement": "sym_numel"}
NUMBER_READERS.update(storage_offset="sym_storage_offset", sym_storage_offset="sym_storage_offset")
ESCAPES = ("item", "tolist", "numpy", "data_ptr", "is_contiguous", "__bool__", "__int__", "__float__", "__index__")
CHANGES_NOTHING = {"layout": torch.strided, "pin_memory": False}


def _name_of(func: Any) -> str:
    """'size', 'data' for the getter and 'data=' for the setter, 'reshape' for aten.reshape.default."""
    name = str(getattr(func, "__name__", ""))
    if name in ("__get__", "__set__"):
        return str(func.__self__.__name__) + ("=" if name == "__set__" else "")
    return name.split(".")[0]


class Recorder:
    def __init__(self, file: str, prefix: str, parameters: list[tuple[str, Tensor]]) -> None:
        self.block = Block(prefix)
        self.caveats: list[str] = []
        self._file = file
        self._known = {tensor._cdata: (tensor, Text.variable(name)) for name, tensor in reversed(parameters)}
        self.has_repeated_parameter = len(self._known) < len(parameters)  # One object came in twice.
        self._preserved: list[Text] = []
        self._is_in_a_function = False
        self._sizes_in_call: list[TracedInt] = []
        self._paused = False
        # If set, it records a call of one of the user's own operators.
        self.inline: Callable[..., Any] | None = None
        # For each helper that is being traced: the tensors that are known around it, and those that it has captured.
        self._enclosing: list[tuple[dict[int, tuple[Tensor, Text]], list[Tensor]]] = []

    def lose(self, what: str) -> None:
        frame: Any = sys._getframe()
        while frame is not None and frame.f_code.co_filename != self._file:
            frame = frame.f_back
        caveat = f"line {frame.f_lineno}: {what}" if frame is not None else what
        caveat += " is fixed at its value in the traced call"
        if not self._paused and caveat not in self.caveats:
            self.caveats.append(caveat)

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        was_paused, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = was_paused

    @contextlib.contextmanager
    def outlining(self, operands: list[Tensor], captured: list[Tensor]) -> Iterator[Block]:
        """Records into a helper's block. Its parameters are p0, p1 and so on, and then c0, c1 for `captured`."""
        outer = self.block
        self._enclosing.append((self._known, captured))
        self.block = Block(f"t{len(self._enclosing)}_")
        self._known = {tensor._cdata: (tensor, Text.variable(f"p{i}")) for i, tensor in enumerate(operands)}
        try:
            yield self.block
        finally:
            self.block = outer
            self._known, _ = self._enclosing.pop()

    def add_construct(self, op: str, arguments: list[object], returned: object, annotation: str = "") -> None:
        results = tensors_in(returned)
        texts = [value if isinstance(value, Text) else self.argument(value) for value in arguments]
        self.block.python = False
        for result, name in zip(results, self._add(op, *texts, results=len(results), pure=False)):
            self._bind(result, name)
        self.block.statements[-1].annotation = annotation

    def _add(self, op: str, *arguments: object, results: int = 1, pure: bool = True, **keywords: object) -> list[Text]:
        self.block.scope = [] if torch.is_grad_enabled() else [Text("no_grad")]
        if self._preserved:
            template = "preserve_version(" + ", ".join(["{}"] * len(self._preserved)) + ")"
            self.block.scope.append(Text.filled(template, *self._preserved))
        return self.block.add(op, *arguments, results=results, pure=pure, **keywords)

    def _bind(self, tensor: Tensor, name: Text) -> Text:
        self._known[tensor._cdata] = (tensor, name)
        return name

    def name(self, tensor: Tensor) -> Text:
        if tensor._cdata in self._known:
            return self._known[tensor._cdata][1]
        if any(tensor._cdata in known for known, _ in self._enclosing):
            captured = self._enclosing[-1][1]
            captured += [] if any(other is tensor for other in captured) else [tensor]
            return self._bind(tensor, Text.variable(f"c{[other is tensor for other in captured].index(True)}"))
        with self.pause():
            name = self._introduce(tensor)
        if tensor.requires_grad:
            self.block.add("requires_grad_", name, results=0, pure=False)
        return self._bind(tensor, name)

    def _introduce(self, tensor: Tensor) -> Text:
        """A tensor that no operator made: nn.Parameter's twin of a known one, or a constant."""
        if tensor.grad_fn is not None:
            raise CannotKeep("a tensor with a history that comes neither from an argument nor from an ATen operator")
        self.block.scope = []
        for known, name in reversed(list(self._known.values())):
            if known.untyped_storage()._cdata != tensor.untyped_storage()._cdata:
                continue
            layouts = [(t.dtype, t.shape, t.stride(), t.storage_offset()) for t in (known, tensor)]
            if layouts[0] == layouts[1]:
                return self.block.one("detach" if shares_counter(known, tensor) else "data", name)
        return literal(self.block, tensor, with_data=True)

    def argument(self, value: object) -> Text:
        if isinstance(value, Tensor):
            return self.name(value)
        if isinstance(value, (list, tuple)):
            return Text.listed([self.argument(item) for item in value])
        if isinstance(value, torch.UntypedStorage):
            owners = (name for t, name in self._known.values() if t.untyped_storage()._cdata == value._cdata)
            return next(owners, None) or constant(value)
        if type(value) is int:
            # The dispatcher has made plain ints of them. Each stands for one argument, in order.
            for index, traced in enumerate(self._sizes_in_call):
                if int.__eq__(traced, value):
                    return self._sizes_in_call.pop(index).expression
        return text_of(value) if isinstance(value, int) else constant(value)

    def result(self, value: object) -> Text:
        if isinstance(value, Tensor):
            return self.name(value)
        dtype = torch.bool if isinstance(value, bool) else torch.int64 if isinstance(value, int) else torch.float32
        return self.block.one("scalar_tensor", self.argument(value), dtype=dtype)

    def rebind(self, state: str, tensor: Tensor) -> Text:
        return self._add("rebind", Text.variable(state), self.name(tensor), pure=False)[0]

    def dispatch(self, func: Any, args: tuple[Any, ...], kwargs: Keywords) -> Any:
        if self._paused or _name_of(func) in ("_local_scalar_dense", "lift_fresh"):
            return func(*args, **kwargs)
        if self.inline is not None and func.namespace not in ("aten", "prims"):
            with self._operators():
                return self.inline(
                    functools.partial(func.redispatch, REDISPATCH.KeySet(REDISPATCH.Key.CPU)), *args, **kwargs
                )
        schema = func._schema
        op = operator_name(func)
        with self.pause():
            is_dim = [argument.name.startswith("dim") for argument in schema.arguments]
            arguments = [constant(v) if dim else self.argument(v) for v, dim in zip(args, is_dim)]
            given = {k: v for k, v in kwargs.items() if k != "device" and CHANGES_NOTHING.get(k) is not v}
            keywords = {key: self.argument(value) for key, value in given.items()}
            returned = func(*args, **kwargs)
        results = [] if returned is None else leaves_of(returned)
        # The method, unlike the operator, is not announced to a function mode.
        self.block.python |= op.startswith("set_.") and not self._is_in_a_function
        names = self._add(op, *arguments, results=len(results), pure=not schema.is_mutable, **keywords)
        for result, name in zip(results, names):
            if isinstance(result, Tensor) and result._cdata not in self._known:
                self._bind(result, name)
        return returned

    def function(self, func: Any, args: tuple[Any, ...], kwargs: Keywords) -> Any:
        if self._paused:
            return func(*args, **kwargs)
        name = _name_of(func)
        self.block.python = not isinstance(func, (CORE.Overload, CORE.OverloadPacket))
        special = self._special(name, args, kwargs) if tensors_in(args[:1]) else None
        if special is not None:
            with self.pause():
                returned = func(*args, **kwargs)
            return special(returned)
        if name in ESCAPES:
            self.lose(f"the result of {name.strip('_')}()")
        parts = leaves_of([args, kwargs])
        parts = [end for p in parts for end in ((p.start, p.stop, p.step) if isinstance(p, slice) else (p,))]
        self._sizes_in_call = [part for part in parts if isinstance(part, TracedInt)]
        self._is_in_a_function = True
        try:
            return func(*args, **kwargs)
        finally:
            self._sizes_in_call, self._is_in_a_function = [], False

    def _special(self, name: str, args: tuple[Any, ...], kwargs: Keywords) -> Callable[[Any], Any] | None:
        """How to record a call whole, given what it returned, or None to leave it to the dispatcher."""
        subject, rest = args[0], [*args[1:], *kwargs.values()]

        def whole(op: str, *more: object, **keywords: object) -> Callable[[Any], Any]:
            """For a call that gives a tensor, which may be its argument."""
            arguments = [self.argument(value) for value in (subject, *more)]

            def record(returned: Tensor) -> Tensor:
                self._bind(returned, self._add(op, *arguments, results=1, pure=True, **keywords)[0])
                return returned

            return record

        def effect(op: str, *more: object, **keywords: object) -> Callable[[Any], Any]:
            self._add(op, *(self.argument(value) for value in (subject, *more)), results=0, pure=False, **keywords)
            return lambda returned: returned

        def number(op: str, value: int, *more: object) -> TracedInt:
            return TracedInt.of(value, self._add(op, self.name(subject), *more)[0], self.lose)

        if name in SIZE_READERS and rest:
            return lambda value: number(SIZE_READERS[name], value, *rest)
        if name in SIZE_READERS:
            return lambda sizes: type(sizes)([number(SIZE_READERS[name], n, dim) for dim, n in enumerate(sizes)])
        if name in NUMBER_READERS:
            return lambda value: number(NUMBER_READERS[name], value)
        if name == "item" and not (subject.is_floating_point() or subject.is_complex() or subject.dtype == torch.bool):
            return lambda value: number("item", value)
        if name == "reshape":
            return whole("reshape", leaves_of(rest))
        if name == "contiguous":
            return whole("contiguous", **({"memory_format": rest[0]} if rest else {}))
        if name in ("data", "detach"):
            return whole(name)
        if name in ("requires_grad_", "requires_grad=", "data=", "detach_", "retain_grad"):
            return effect({"data=": "set_data", "requires_grad=": "requires_grad_"}.get(name, name), *rest)
        if name == "grad" and not rest:
            return lambda grad: grad if grad is None else self._copy_of_grad(subject, grad)
        if name in ("backward", "grad"):
            return self._autograd(name, args, kwargs)
        if name == "register_hook":
            return effect(name, self._factor_of(rest[0], subject))
        if name == "grad=":
            raise CannotKeep("an assignment to .grad")
        return None

    def _factor_of(self, hook: Callable[[Tensor], object], subject: Tensor) -> int:
        """A hook that only seems to scale shows when the case is checked against the program."""
        with self.pause():
            result = hook(torch.ones_like(subject))
            factors = result.unique().tolist() if isinstance(result, Tensor) else []
        if len(factors) != 1 or factors[0] != int(factors[0].real):
            raise CannotKeep("a hook that does anything but multiply by an integer")
        return int(factors[0].real)

    def _copy_of_grad(self, leaf: Tensor, grad: Tensor) -> Tensor:
        self._bind(grad, self._add("grad", self.name(leaf))[0])
        return grad

    def _autograd(self, name: str, args: tuple[Any, ...], kwargs: Keywords) -> Callable[[Any], Any]:
        """A case differentiates a sum, so tangents become factors."""
        tangents = next((kwargs[k] for k in ("gradient", "grad_tensors", "grad_outputs") if k in kwargs), None)
        if kwargs.get("inputs") is not None or (name == "grad" and kwargs.get("create_graph")):
            raise CannotKeep("backward(inputs=...) and grad(create_graph=True)")
        total = None
        for root, tangent in zip(tensors_in(args[0]), [*leaves_of(tangents), *[None] * len(tensors_in(args[0]))]):
            term = self.name(root)
            term = self.block.one(
                "sum", term if tangent is None else self.block.one("mul.Tensor", term, self.name(tangent))
            )
            total = term if total is None else self.block.one("add.Tensor", total, term)
        flags = {key: True for key in ("retain_graph", "create_graph") if kwargs.get(key)}

        def record(returned: Any) -> Any:
            self.block.scope = []
            if name == "backward":
                self.block.add("backward", total, results=0, pure=False, **flags)
            for index, (leaf, grad) in enumerate(zip(tensors_in(args[1:2]), returned or ())):
                retained = {"retain_graph": True} if flags or index + 1 < len(returned) else {}
                [found] = self.block.add("grad_of", total, self.name(leaf), results=1, pure=False, **retained)
                if grad is not None:
                    self._bind(grad, found)
            return returned

        return record

    def _operators(self) -> Any:
        recorder = self

        class Operators(CORE.DispatchMode):  # type: ignore[misc, name-defined]
            def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Keywords = None) -> Any:
                return recorder.dispatch(func, args, kwargs or {})

        return Operators()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        recorder = self

        class Functions(TorchFunctionMode):  # type: ignore[misc]
            def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Keywords = None) -> Any:
                return recorder.function(func, args, kwargs or {})

        @contextlib.contextmanager
        def preserving(original: Callable[[Any], Any], tensors: Any) -> Iterator[None]:
            outer = self._preserved
            with original(tensors):
                self._preserved = outer + [self.name(tensor) for tensor in tensors_in(tensors)]
                try:
                    yield
                finally:
                    self._preserved = outer

        resize = torch.UntypedStorage.resize_

        def resizing(storage: torch.UntypedStorage, size: int) -> object:
            self._add("resize_storage", self.argument(storage), text_of(size), results=0, pure=False)
            return resize(storage, size)

        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.object(torch.UntypedStorage, "resize_", resizing))
            for name in filter(VERSION_COUNTERS.find, ("preserve", "preserve_in_grad_mode")):
                stack.enter_context(VERSION_COUNTERS.wrap(name, preserving))
            stack.enter_context(DYNAMO.patch("graph_break", lambda *_, **__: self.block.break_graph()))
            stack.enter_context(self._operators())
            stack.enter_context(Functions())
            yield
