"""Turns an exception into a first line that names its cause, and then its traceback."""

from __future__ import annotations

import re
import traceback
from types import CodeType
from typing import Any

import torch

from .places import TORCH, place_in

LONGEST = 200_000  # Characters of a message or a traceback.
BACKEND_WRAPPERS = {"BackendCompilerFailed", "InductorError", "LoweringException"}
WRAPPERS = {
    *BACKEND_WRAPPERS,
    "InternalTorchDynamoError",
    "TorchRuntimeError",
    "ConversionError",
    "GraphConstructionError",
}
# Dynamo may first raise it inside the traced code, which wraps it once more.
FAKE_CALL_FAILED = re.compile(r"(raised exception \w+\(.)?(Failed running|Dynamo failed to run)")
# These say little by themselves, so the function that raised them is part of the cause.
UNSPECIFIC = (AssertionError, AttributeError, IndexError, KeyError, NotImplementedError, TypeError)
COMPILER = ("/torch/_functorch/", "/torch/_inductor/")
# These raise on behalf of their callers.
DISPATCH = re.compile(
    r"torch/(_ops|_tensor|_compile|utils/|nn/modules/|autograd/|fx/(graph_module|interpreter|_lazy)|__init__)"
)
OUR_FRAME = re.compile(r'^ *File "<stridefuzz_worker[^\n]*\n(    [^\n]*\n)*', re.MULTILINE)
# After one of these, all later work of the process on that device fails too.
DEVICE_FAULTS = ("AcceleratorError", "CUDA error", "CUDA driver error", "HIP error", "Triton Error")


def _only_wraps(error: BaseException) -> bool:
    return type(error).__name__ in WRAPPERS or FAKE_CALL_FAILED.match(str(error)) is not None


def _innermost(error: BaseException) -> BaseException:
    while _only_wraps(error):
        inner = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
        if not isinstance(inner, BaseException) or inner is error:
            break
        error = inner
    return error


def chain_of(error: BaseException) -> list[BaseException]:
    """The error, and each that led to it."""
    chain = [error]
    while True:
        last = chain[-1]
        inner = (
            getattr(last, "inner_exception", None)
            or last.__cause__
            or (None if last.__suppress_context__ else last.__context__)
        )
        if not isinstance(inner, BaseException) or inner in chain:
            return chain
        chain.append(inner)


def _unsupported_in(error: BaseException) -> str:
    """A compiler needs nothing of ours to decline: any exception of this name will do, but for PyTorch's own."""
    for cause in chain_of(error):
        if any(k.__name__ == "Unsupported" and k.__module__.split(".")[0] != "torch" for k in type(cause).__mro__):
            return str(cause).partition("\n")[0][:100] or "something that it does not name"
    return ""


def _code_on_the_way(error: BaseException) -> list[CodeType]:
    return [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]


def _is_in_compiler(code: CodeType) -> bool:
    return any(folder in code.co_filename for folder in COMPILER)


def describe(error: BaseException, is_ours: bool = False) -> str:
    """The frames of this package are left out, unless the error is its own."""
    cause = _innermost(error)
    frames = _code_on_the_way(cause)
    lines = [line for line in str(cause).splitlines() if line.strip()]
    # Other runtimes lead in with lines such as "Exception from node.cpp:80:", which many causes share.
    if frames and not frames[-1].co_filename.startswith(TORCH):
        lines = [line for line in lines if not line.endswith(":")] or lines
    message = lines[0] if lines else ""
    if type(cause).__name__ == "CppCompileError":  # Its first line is always the same.
        message += "".join(re.findall(r": error(: .*)", str(cause))[:1])
    if type(cause).__module__.startswith("triton."):  # It begins with some lines of the kernel.
        message = str(chain_of(cause)[-1]).strip().rpartition("\n")[2]
    in_compiler = bool(frames) and _is_in_compiler(frames[-1])
    place = (
        f" in {frames[-1].co_name}" if frames and (in_compiler or isinstance(cause, UNSPECIFIC) or not message) else ""
    )
    whole = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    whole = whole if is_ours else OUR_FRAME.sub("", whole)
    return f"{type(cause).__name__}{place}: {message[:LONGEST]}\n{whole[:LONGEST]}"


def details_of(error: BaseException) -> dict[str, object]:
    """What tells a refusal from a bug. FX appends the user's own lines to a message, and those say nothing."""
    frames = _code_on_the_way(error)
    places = [place_in(code) for code in _code_on_the_way(_innermost(error)) if code.co_filename.startswith(TORCH)]
    return {
        "raised_by": [place for place in reversed(places) if not DISPATCH.match(place.file)][:3],
        "innermost_message": str(_innermost(error)).partition("\n\nWhile executing")[0][:LONGEST],
        "unsupported": _unsupported_in(error),
        "kernel_fault": getattr(_innermost(error), "kernel_fault", ""),
        "raised_in_backend": type(error).__name__ in BACKEND_WRAPPERS or any(_is_in_compiler(f) for f in frames),
    }


def device_error(device: str, calls: list[dict[str, Any]]) -> str:
    """What shows that the device has failed during these calls, or ''. A kernel's fault may surface only later."""
    for call in calls:
        raised = (call.get("error") or call.get("stopped", "")).partition("\n")[0]
        if any(fault in raised for fault in DEVICE_FAULTS):
            return str(raised)
    try:
        torch.ones(1, device=device).item()
    except Exception as error:
        return describe(error)
    return ""
