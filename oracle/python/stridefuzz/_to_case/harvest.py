"""Harvests valid calls of ATen operators, by running the samples of PyTorch's own `op_db` under a dispatch mode.

The patterns of Inductor come along. Each call becomes the text of a case.
The result is kept in the user's cache, for each build of PyTorch.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
import os
import zlib
from pathlib import Path
from typing import Any, Callable
from unittest import mock

import torch
from torch import Tensor

from .._program.program import leaves_of, tensors_in
from .._torch_internals import CORE, PATTERNS, lacking, load_op_db
from .case_text import Block, CannotKeep, Text, constant, operator_name
from .patterns import registered_patterns

FORMAT = 3  # Of the cached file. It rises with each change to what is harvested.
SAMPLES_TRIED = 10
CALLS_KEPT = 6  # For each overload.
MOST_ELEMENTS = 400
DTYPES = (torch.float32, torch.int64, torch.complex64, torch.bool)


class Call:
    """Made before the operator runs, since that may write its arguments."""

    def __init__(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.op = operator_name(func)
        self.results: list[Any] = []
        self._literals = Block("x")
        self._inputs: list[Text] = []
        self._arguments = [self._argument(value) for value in args]
        self._keywords = {key: self._argument(value) for key, value in kwargs.items()}

    def _argument(self, value: object) -> Text:
        if isinstance(value, (list, tuple)):
            return Text.listed([self._argument(item) for item in value])
        if not isinstance(value, Tensor):
            return constant(value)
        if value.layout != torch.strided or value.numel() > MOST_ELEMENTS or value.is_conj() or value.is_neg():
            raise CannotKeep("a tensor that is large or not plain")
        data = [float(f"{x:.5g}") if isinstance(x, float) else x for x in value.reshape(-1).tolist()]
        self._inputs.append(self._literals.one("tensor", value.dtype, list(value.shape), data))
        return Text.variable(f"a{len(self._inputs) - 1}")

    def text(self, returned: list[Tensor]) -> str:
        """Results past the first count only if the user gets them. The others are each kernel's own business."""
        fn = Block("v")
        names = fn.add(self.op, *self._arguments, results=len(self.results), pure=False, **self._keywords)
        tensors = [(name, result) for name, result in zip(names, self.results) if isinstance(result, Tensor)]
        seen = [name for name, result in tensors if name == names[0] or any(result is other for other in returned)]
        heading = f"fn({', '.join(f'a{i}' for i in range(len(self._inputs)))}):"
        return f"stridefuzz case 1\n{fn.text(heading, seen)}{self._literals.text('call:', self._inputs)}"


class Recording(CORE.DispatchMode):  # type: ignore[misc, name-defined]
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = None
        with contextlib.suppress(CannotKeep):
            call = Call(func, args, kwargs or {})
        random_state = torch.get_rng_state()
        returned = func(*args, **(kwargs or {}))
        if call is not None and torch.equal(random_state, torch.get_rng_state()):
            call.results = [] if returned is None else leaves_of(returned)
            self.calls.append(call)
        return returned


def _calls_of(function: Callable[..., object], sample: Any) -> list[tuple[str, str]]:
    try:
        with Recording() as recording:
            returned = function(sample.input, *sample.args, **sample.kwargs)
    except Exception:  # Not every sample suits the in-place form.
        return []
    return [(call.op, call.text(tensors_in(returned))) for call in recording.calls]


def _harvest() -> list[dict[str, object]]:
    found: dict[str, dict[str, bool]] = collections.defaultdict(dict)
    for info in load_op_db():
        dtype = next((dtype for dtype in DTYPES if info.supports_dtype(dtype, "cpu")), None)
        torch.manual_seed(0)
        with contextlib.suppress(Exception):  # Some samples need packages or libraries that are absent.
            for sample in itertools.islice(info.sample_inputs("cpu", dtype), SAMPLES_TRIED if dtype else 0):
                for function in filter(None, (info.op, info.inplace_variant)):
                    for op, text in _calls_of(function, sample):
                        found[op].setdefault(text, bool(info.supports_autograd))
    # By a hash, since an operator's first samples are its most trivial.
    return [
        {"name": op.partition(".")[0], "text": text, "is_differentiable": calls[text]}
        for op, calls in sorted(found.items())
        for text in sorted(calls, key=lambda text: zlib.crc32(text.encode()))[:CALLS_KEPT]
    ]


def harvested_calls() -> dict[str, object]:
    """What the harvest lacks is cached with it, so that each command that uses it says so."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("STRIDEFUZZ_CACHE") or home / "stridefuzz")
    file = folder / f"calls-{FORMAT}-{torch.__version__}-{torch.version.git_version[:12]}.json"
    with contextlib.suppress(OSError, ValueError):
        return dict(json.loads(file.read_text()))
    try:
        patterns = registered_patterns()
        calls = [{"name": name, "text": text, "is_differentiable": True} for name, text in patterns.items()]
        # The database searches the stack for a test, which for the worker's frames takes ten times as long as the rest.
        with mock.patch("inspect.stack", list):
            calls += _harvest()
    except Exception as error:
        return {"cannot": f"its op_db does not load: {type(error).__name__}: {error}"}
    lacks = lacking([PATTERNS]) or ([] if patterns else ["none of Inductor's own patterns could be harvested"])
    harvest: dict[str, object] = {"calls": calls, "lacks": lacks}
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(harvest))
        partial.replace(file)
    return harvest
