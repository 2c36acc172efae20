"""The parts of a stage that a program can be compiled without, one at a time.

Each function here makes a context for one compilation. It leaves out the part named `without`, and notes all that the
program uses in `used`, in their order.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
from types import FrameType
from typing import Any, Callable, ContextManager, Dict, Iterator, List, NamedTuple
from unittest import mock

from .._observe.places import TORCH, Place, file_name, place_in, place_of
from .._torch_internals import (
    AOT_AUTOGRAD,
    CORE,
    DECOMPOSING,
    FALLING_BACK,
    INDUCTOR_PASSES,
    KERNELS,
    PASS_HOOKS,
    SIDE_EFFECTS,
    TRACING_CALLS,
    Interface,
)

Used = Dict[str, List[Place]]


class Parts(NamedTuple):
    watching: Callable[[Used, str], ContextManager[object]]
    needs: Interface


def _note(used: Used, name: str, *places: Place | None) -> None:
    known = used.setdefault(name, [])
    known += [place for place in places if place is not None and place not in known]


def _name_of(operator: Any) -> str:
    """Overloads go together, since one often only calls another."""
    return str(getattr(operator, "overloadpacket", operator))


@contextlib.contextmanager
def _decompositions(used: Used, without: str) -> Iterator[None]:
    """Those of a backend's table, and those that stand in for C++ kernels under every backend."""

    def noting(operator: Any, decompose: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(decompose)
        def noted(*args: object, **keywords: object) -> object:
            _note(used, _name_of(operator), place_of(decompose))
            return decompose(*args, **keywords)

        return noted

    def with_another_table(compile_module: Callable[..., object], *args: object, **keywords: Any) -> object:
        table = keywords.get("decompositions") or {}
        table = {operator: noting(operator, one) for operator, one in table.items() if _name_of(operator) != without}
        return compile_module(*args, **{**keywords, "decompositions": table})

    with contextlib.ExitStack() as stack:
        stack.enter_context(AOT_AUTOGRAD.wrap("compile_module", with_another_table))
        for operator in {operator for table in DECOMPOSING.tables.values() for operator in table}:
            kernels = operator.py_kernels if isinstance(operator, CORE.Overload) else {}
            keys = [key for key in (DECOMPOSING.composite, DECOMPOSING.autograd) if key in kernels]
            if not keys:
                continue
            operator._dispatch_cache.clear()
            stack.callback(operator._dispatch_cache.clear)
            stack.enter_context(mock.patch.dict(kernels, {key: noting(operator, kernels[key]) for key in keys}))
            for key in keys if _name_of(operator) == without else ():
                del kernels[key]
        yield


def fake_kernels_named_in(message: str) -> list[Place]:
    """Generated code checks the result of an ATen kernel against what its fake kernel has promised."""
    names = re.findall(r"^Error in op: torch\.ops\.(\S+)", message, re.MULTILINE) if DECOMPOSING.is_present() else []
    kernels = [
        kernel for name in names for operator, kernel in DECOMPOSING.tables["meta"].items() if str(operator) == name
    ]
    return [place for place in map(place_of, kernels) if place is not None]


def place_of_pattern(entry: Any) -> Place | None:
    """Its handler, or else the function from which its replacement was traced."""
    if hasattr(entry, "handler"):
        return place_of(entry.handler)
    with contextlib.suppress(TypeError, ValueError):
        around = inspect.getclosurevars(entry.extra_check).nonlocals
        return place_of(around.get("replace_fn") or around.get("search_fn"))
    return None


@contextlib.contextmanager
def _patterns(used: Used, without: str) -> Iterator[None]:
    def fired(apply: Callable[..., object], entry: Any, match: object, graph: object, node: object) -> None:
        place = place_of_pattern(entry)
        if place is not None and str(place) == without:
            return
        before = str(graph)
        try:
            apply(entry, match, graph, node)
        finally:
            if place is not None and str(graph) != before:
                _note(used, str(place), place)

    with PASS_HOOKS.wrap("apply_handler", fired), PASS_HOOKS.wrap("apply_replacement", fired):  # noqa: SIM117
        with INDUCTOR_PASSES.wrap("apply_lowering", fired):
            yield


def _lowerings(used: Used, without: str) -> ContextManager[object]:
    """An operator that is left out falls back to ATen."""

    def lower(call_function: Callable[..., object], graph: object, target: Any, args: Any, keywords: Any) -> object:
        lowering = FALLING_BACK.lowerings.get(target) if isinstance(target, CORE.Overload) else None
        if lowering is not None and _name_of(target) == without:
            return FALLING_BACK.handler(target, add_to_fallback_set=False)(*args, **keywords)
        if lowering is not None and not hasattr(lowering, "_is_fallback_handler"):
            _note(used, _name_of(target), place_of(lowering))
        return call_function(graph, target, args, keywords)

    return FALLING_BACK.wrap("call_function", lower)


@contextlib.contextmanager
def _kernels(used: Used, without: str) -> Iterator[None]:
    """The classes that write the code. Only those for vectors can be left out, and they go together."""

    def enter(original: Callable[..., object], kernel: object) -> object:
        kind = type(kernel)
        place = Place(file_name(inspect.getfile(kind)), kind.__name__)
        _note(used, VECTORS if isinstance(kernel, KERNELS.Vectorized) else "others", place)
        return original(kernel)

    with KERNELS.wrap("enter", enter), contextlib.ExitStack() as stack:
        if without == VECTORS:
            stack.enter_context(KERNELS.configured({"cpp.simdlen": 1}))
        yield


PASS_A_CALL_ON = ("base.py", "lazy.py", "nn_module.py")
PUT_A_CALL_INTO_THE_GRAPH = ("tensor.py", "torch.py")


def _traced_calls(used: Used, without: str) -> ContextManager[object]:
    """Dynamo has its own model of much that a program calls. A graph break leaves one call to Python instead."""
    running: list[str] = []
    method: list[object] = [None]

    def profile(frame: FrameType, event: str, _: object) -> None:
        """The model is the last `call_*` on the way down, or the function that is named after the method."""
        folder, _, file = frame.f_code.co_filename.rpartition("/")
        function = frame.f_code.co_name
        is_named_so = function == method[0] or function.endswith(f"_{method[0]}")
        if not folder.endswith("/variables") or not (function.startswith("call_") or is_named_so):
            return
        if function == "call_method":
            method[0] = frame.f_locals.get("name")
        is_inlining = file == "functions.py" and "User" in type(frame.f_locals.get("self")).__name__
        if is_inlining or file in PASS_A_CALL_ON:
            return
        if event == "call" and file in PUT_A_CALL_INTO_THE_GRAPH:
            used.pop(running[-1], None)
            sys.setprofile(None)
        elif event == "call":
            used[running[-1]] = [place_in(frame.f_code)]
        elif event == "return":
            sys.setprofile(None)

    def trace(call_function: Callable[..., object], translator: Any, *call: object) -> object:
        sys.setprofile(None)  # An outer call is being inlined, so its model is known.
        code = translator.f_code
        if code.co_filename.startswith(TORCH):
            return call_function(translator, *call)
        name = f"{code.co_filename}:{code.co_firstlineno}:{translator.current_instruction.offset}"
        if name == without:
            TRACING_CALLS.break_graph(gb_type="An experiment", context="", explanation="It runs in eager.", hints=[])
        running.append(name)
        method[0] = None
        sys.setprofile(None if without else profile)
        try:
            return call_function(translator, *call)
        finally:
            sys.setprofile(None)
            running.pop()

    return TRACING_CALLS.wrap("call_function", trace)


def _side_effects(used: Used, _: str) -> ContextManager[object]:
    """No program can do without them, so this only notes whether Dynamo has any to repeat after a graph."""

    def repeat(original: Callable[..., object], effects: Any, *args: object, **keywords: object) -> object:
        if any(variable.source for variable in SIDE_EFFECTS.modified(effects)):  # The others are new objects.
            _note(used, "side effects", place_of(original))
        return original(effects, *args, **keywords)

    return SIDE_EFFECTS.wrap("repeat", repeat)


VECTORS = "vectors"
DECOMPOSITIONS = Parts(_decompositions, DECOMPOSING)
PATTERNS = Parts(_patterns, INDUCTOR_PASSES)
LOWERINGS = Parts(_lowerings, FALLING_BACK)
CODE_GENERATORS = Parts(_kernels, KERNELS)
TRACED_CALLS = Parts(_traced_calls, TRACING_CALLS)
REPEATED_EFFECTS = Parts(_side_effects, SIDE_EFFECTS)
INTERFACES = (DECOMPOSING, FALLING_BACK, KERNELS, TRACING_CALLS, SIDE_EFFECTS)
