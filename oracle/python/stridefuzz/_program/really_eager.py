"""The reference must be eager, also where a program has `@torch.compile` or `module.compile()` inside."""

from __future__ import annotations

import contextlib
import importlib
import sys
from typing import Any, Callable, Iterator
from unittest import mock

import torch

# In eager, `cond` and its kin use torch.compile to find the tensors that their functions capture.
NEED_DYNAMO = ("torch._higher_order_ops.", "torch.nn.attention.")


def _compiling(is_on: bool) -> Any:
    if hasattr(getattr(torch, "compiler", None), "set_stance"):
        return torch.compiler.set_stance("default" if is_on else "force_eager")
    return importlib.import_module("torch._dynamo.config").patch(disable=not is_on)  # Before PyTorch 2.6.


@contextlib.contextmanager
def really_eager() -> Iterator[None]:
    torch_compile = torch.compile

    def compile_for_operators(*args: Any, **keywords: Any) -> Callable[..., Any]:
        compiled: Callable[..., Any] = torch_compile(*args, **keywords)
        if not sys._getframe(1).f_globals.get("__name__", "").startswith(NEED_DYNAMO):
            return compiled

        def run(*operands: Any, **more: Any) -> Any:
            with _compiling(True):
                return compiled(*operands, **more)

        return run

    with mock.patch.object(torch, "compile", compile_for_operators), _compiling(False):
        yield
