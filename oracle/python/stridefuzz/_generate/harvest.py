"""Harvests calls of ATen operators, by running the samples of PyTorch's own `op_db` under a dispatch mode.

The modules of `module_db` and the patterns of Inductor come along. Each call becomes the text of a case.
The result is kept in the user's cache, for each build of PyTorch.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any, Callable, Iterator
from unittest import mock

import torch
from torch import Tensor

from .._program.program import leaves_of, tensors_in
from .._to_case.case_text import Block, CannotKeep, Text, constant, operator_name
from .._to_case.graph_cases import case_of_call
from .._torch_internals import CORE, FALLBACKS, MODULE_DB, PATTERNS, lacking, load_op_db
from .patterns import registered_patterns

FORMAT = 4  # Of the cached file. It rises with each change to what is harvested.
SAMPLES_TRIED = 40
ERRORS_TRIED = 8
CALLS_KEPT = 12  # For each overload.
INPUTS_OF_A_MODULE = 3
MOST_ELEMENTS = 400
DTYPES = (torch.float32, torch.int64, torch.complex64, torch.bool)

Harvested = Iterator["dict[str, Any]"]


class Call:
    """Made before the operator runs, since that may write its arguments."""

    def __init__(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.op = operator_name(func)
        self.results: list[Any] = [None] * len(func._schema.returns)
        self.returned: list[Tensor] = []  # By the function that the user called.
        self._inputs: list[Tensor] = []
        self._arguments = [self._argument(value) for value in args]
        self._keywords = {key: self._argument(value) for key, value in kwargs.items()}

    def _argument(self, value: object) -> Text:
        if isinstance(value, (list, tuple)):
            return Text.listed([self._argument(item) for item in value])
        if not isinstance(value, Tensor):
            return constant(value)
        if value.layout != torch.strided or value.numel() > MOST_ELEMENTS or value.is_conj() or value.is_neg():
            raise CannotKeep("a tensor that is large or not plain")
        self._inputs.append(value.detach().clone())
        return Text.variable(f"a{len(self._inputs) - 1}")

    def form(self) -> str:
        """Calls with one form differ only in their sizes and values."""
        arguments = [text.text for text in (*self._arguments, *self._keywords.values())]
        shapes = [[min(size, 2) for size in tensor.shape] for tensor in self._inputs]
        return re.sub(r"\d\.\d{3,}", "0.1", f"{arguments} {list(self._keywords)} {shapes}")

    def is_plain(self) -> bool:
        return all(tensor.numel() > 1 for tensor in self._inputs[:1])

    def text(self) -> str:
        """Results past the first count only if the user gets them. The others are each kernel's own business."""
        literals, returned = Block("x"), self.returned
        data = [[float(f"{x:.4g}") if isinstance(x, float) else x for x in t.flatten().tolist()] for t in self._inputs]
        inputs = [literals.one("tensor", t.dtype, list(t.shape), values) for t, values in zip(self._inputs, data)]
        fn = Block("v")
        names = fn.add(self.op, *self._arguments, results=len(self.results), pure=False, **self._keywords)
        tensors = [
            (name, result) for name, result in zip(names, self.results) if isinstance(result, Tensor) or not returned
        ]
        seen = [name for name, result in tensors if name == names[0] or any(result is other for other in returned)]
        heading = f"fn({', '.join(f'a{i}' for i in range(len(self._inputs)))}):"
        return f"stridefuzz case 1\n{fn.text(heading, seen)}{literals.text('call:', inputs)}"


class Recording(CORE.DispatchMode):  # type: ignore[misc, name-defined]
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.rejected: Call | None = None

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = None
        with contextlib.suppress(CannotKeep):
            call = Call(func, args, kwargs or {})
        random_state = torch.get_rng_state()
        self.rejected = call
        returned = func(*args, **(kwargs or {}))
        self.rejected = None
        if call is not None and torch.equal(random_state, torch.get_rng_state()):
            call.results = [] if returned is None else leaves_of(returned)
            self.calls.append(call)
        return returned


def _record(function: Callable[..., object], sample: Any, keeps_composites: bool = False) -> Recording:
    """Without autograd, a mode sees an operator such as `linear` before it is decomposed."""
    recording = Recording()
    # Not every sample suits the in-place form.
    with contextlib.suppress(Exception), torch.inference_mode(keeps_composites), recording:
        returned = tensors_in(function(sample.input, *sample.args, **sample.kwargs))
        for call in recording.calls:
            call.returned = returned
    return recording


def _samples_of(info: Any, dtype: torch.dtype) -> Iterator[Any]:
    """The reference inputs begin with the samples, and go on to the corners."""
    with contextlib.suppress(Exception):  # Some need packages or libraries that are absent.
        yield from itertools.islice(info.reference_inputs("cpu", dtype), SAMPLES_TRIED)


def _operators() -> Harvested:
    found: dict[str, dict[str, tuple[Call, dict[str, object]]]] = collections.defaultdict(dict)
    eager_kernels = set(FALLBACKS.operators) - set(FALLBACKS.decompositions()) if FALLBACKS.is_present() else set()
    falling_back = {operator_name(op) for op in eager_kernels if isinstance(op, CORE.Overload)}
    for info in load_op_db():
        dtype = next((dtype for dtype in DTYPES if info.supports_dtype(dtype, "cpu")), None)
        dtypes = sorted(str(one).split(".")[1] for one in info.supported_dtypes("cpu"))
        torch.manual_seed(0)
        for place, sample in enumerate(_samples_of(info, dtype) if dtype else ()):
            if sum(tensor.numel() for tensor in tensors_in([sample.input, sample.args])) > 4 * MOST_ELEMENTS:
                continue
            recordings = [_record(info.op, sample), _record(info.op, sample, keeps_composites=True)]
            recordings += [_record(info.inplace_variant, sample)] if info.inplace_variant and place % 4 == 0 else []
            falls_back = any(call.op in falling_back for call in recordings[0].calls)
            facts = {"is_differentiable": bool(info.supports_autograd), "dtypes": dtypes, "falls_back": falls_back}
            for call in (call for recording in recordings for call in recording.calls if call.returned):
                found[call.op].setdefault(call.form(), (call, facts))
    for op, calls in sorted(found.items()):
        # By a hash, since an operator's first samples are its most trivial.
        forms = sorted(calls, key=lambda form: zlib.crc32(form.encode()) * (1 if calls[form][0].is_plain() else 6))
        for call, facts in (calls[form] for form in forms[:CALLS_KEPT]):
            yield {"name": op, "text": call.text(), **facts}


def _errors() -> Harvested:
    for info in load_op_db():
        with contextlib.suppress(Exception):  # Most have none.
            for error in itertools.islice(info.error_inputs("cpu"), ERRORS_TRIED):
                call = _record(info.op, error.sample_input, keeps_composites=True).rejected
                yield from [{"name": call.op, "text": call.text(), "is_rejected": True}] if call else []


def _case_of_module(info: Any, given: Any) -> str:
    module = info.module_cls(*given.constructor_input.args, **given.constructor_input.kwargs).eval()
    state = {name: tensor.detach() for name, tensor in module.state_dict().items() if tensor.is_floating_point()}
    leaves, structure = CORE.flatten((given.forward_input.args, given.forward_input.kwargs, state))
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, Tensor)]
    if sum(leaves[place].numel() for place in places) > 2 * MOST_ELEMENTS:
        raise CannotKeep("a large module")

    def forward(*tensors: Tensor) -> object:
        traced = dict(zip(places, tensors))
        args, keywords, weights = CORE.unflatten([traced.get(*item) for item in enumerate(leaves)], structure)
        return tensors_in(torch.func.functional_call(module, weights, args, keywords))

    return case_of_call(forward, [leaves[place] for place in places])


def _modules() -> Harvested:
    for info in MODULE_DB.entries if MODULE_DB.is_present() else ():
        torch.manual_seed(0)
        with contextlib.suppress(Exception):
            inputs = info.module_inputs_func(info, "cpu", torch.float32, requires_grad=False, training=False)
            for given in inputs[:: max(len(inputs) // INPUTS_OF_A_MODULE, 1)][:INPUTS_OF_A_MODULE]:
                with contextlib.suppress(Exception):
                    yield {"name": info.name, "text": _case_of_module(info, given), "is_differentiable": True}


def _harvest() -> list[dict[str, Any]]:
    calls = [{"name": name, "text": text, "is_differentiable": True} for name, text in registered_patterns()]
    # The database searches the stack for a test, which for the worker's frames takes ten times as long as the rest.
    with mock.patch("inspect.stack", list):
        calls += [*_operators(), *_errors(), *_modules()]
    flags = dict.fromkeys(("is_differentiable", "is_rejected", "falls_back"), False)
    return [{**flags, "dtypes": ["bfloat16", "float16", "float64"], **call} for call in calls]


def harvested_calls() -> dict[str, object]:
    """What the harvest lacks is cached with it, so that each command that uses it says so."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("STRIDEFUZZ_CACHE") or home / "stridefuzz")
    file = folder / f"calls-{FORMAT}-{torch.__version__}-{torch.version.git_version[:12]}.json"
    with contextlib.suppress(OSError, ValueError):
        return dict(json.loads(file.read_text()))
    try:
        calls = _harvest()
    except Exception as error:
        return {"cannot": f"its op_db does not load: {type(error).__name__}: {error}"}
    lacks = lacking([PATTERNS, MODULE_DB, FALLBACKS])
    harvest: dict[str, object] = {"calls": calls, "lacks": lacks}
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(harvest))
        partial.replace(file)
    return harvest
