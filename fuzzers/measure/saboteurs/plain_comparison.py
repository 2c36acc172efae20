"""Says whether a backend really changes what a program does. It shares no code with stridefuzz."""

from __future__ import annotations

import contextlib
import functools
import runpy
import threading
from typing import Any, Iterator

import torch
from torch import Tensor

# The distance, as a share of the norm, from which two tensors differ beyond doubt.
CLEARLY = {torch.bfloat16: 0.05, torch.float16: 0.02}


def load(path: str) -> dict[str, Any]:
    torch.manual_seed(0)
    return runpy.run_path(path, run_name="program")


def _tensors_in(value: Any, seen: set[int]) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    if id(value) in seen or isinstance(value, (type, type(torch))) or (callable(value) and not hasattr(value, "train")):
        return
    seen.add(id(value))
    members = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else []
    for member in [
        *members,
        *(vars(value) if isinstance(value, threading.local) else getattr(value, "__dict__", {})).values(),
    ]:
        yield from _tensors_in(member, seen)


def _observe(path: str, backend: object) -> list[Any]:
    program = load(path)
    torch._dynamo.reset()
    fn = program["fn"] if backend is None else torch.compile(program["fn"], backend=backend)
    torch.manual_seed(0)
    seen: list[Any] = []
    for number, args in enumerate(program["calls"]()):
        torch.manual_seed(number + 1)
        with program.get("CALL_CONTEXT", contextlib.nullcontext)(number):
            returned = program.get("CALLER", lambda f, *given: f(*given))(fn, *args)
        outputs = list(_tensors_in(returned, set()))
        state = list(_tensors_in([args, {k: v for k, v in program.items() if not k.startswith("__")}], set()))
        memories = [t.untyped_storage().data_ptr() for t in state + outputs]
        seen.append([memories.index(memory) for memory in memories[len(state) :]])
        seen += [t.detach().clone() for t in outputs + state]
        roots = [t for t in outputs if t.grad_fn is not None]
        leaves = [t for t in state if t.requires_grad and t.is_leaf]
        if roots and leaves:
            loss = sum((t.float() * torch.rand(t.shape)).sum() for t in roots)
            gradients = torch.autograd.grad(loss, leaves, allow_unused=True, materialize_grads=True)
            seen.append(torch.cat([gradient.flatten() for gradient in gradients]))
    return seen


def _difference(want: Any, got: Any) -> str:
    if not isinstance(want, Tensor) or not isinstance(got, Tensor):
        return "none" if type(want) is type(got) and want == got else "clear"
    if want.shape != got.shape or want.dtype != got.dtype:
        return "clear"
    if torch.equal(want, got):
        return "none"
    distance = (want.double() - got.double()).norm()
    return "slight" if distance <= CLEARLY.get(want.dtype, 1e-3) * want.double().norm() else "clear"


@functools.cache
def _in_eager(path: str) -> list[Any]:
    return _observe(path, None)


def difference(path: str, backend: object) -> str:
    """ "none" if every bit is equal, "clear" if no rounding could explain it, and else "slight"."""
    eager = _in_eager(path)
    try:
        compiled = _observe(path, backend)
    except Exception:
        return "clear"
    found = {_difference(want, got) for want, got in zip(eager, compiled)}
    return "clear" if "clear" in found or len(eager) != len(compiled) else "slight" if "slight" in found else "none"
