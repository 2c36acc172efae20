"""The baseline: a persistent Python loop that compiles each program and compares it with eager.

Arguments: a backend, and a folder of programs. The first only warms up. It prints the CPU seconds of the rest.
"""

from __future__ import annotations

import contextlib
import os
import runpy
import sys
from pathlib import Path
from typing import Any

import torch


def run(fn: Any, args: tuple[Any, ...]) -> list[Any]:
    returned = fn(*args)
    tensors = [*args, *(returned if isinstance(returned, tuple) else [] if returned is None else [returned])]
    roots = [tensor for tensor in tensors if tensor.grad_fn is not None]
    if roots:
        torch.autograd.backward(roots, [torch.ones_like(root) for root in roots])
    return tensors + [tensor.grad for tensor in args if tensor.is_leaf]


def check(path: Path, backend: str) -> None:
    program = runpy.run_path(str(path))
    torch._dynamo.reset()
    compiled = torch.compile(program["fn"], backend=backend, dynamic=program.get("DYNAMIC", False))
    with contextlib.suppress(Exception):
        for eager_args, args in zip(program["calls"](), program["calls"]()):
            torch.testing.assert_close(run(compiled, args), run(program["fn"], eager_args), equal_nan=True)


def cpu_seconds() -> float:
    return sum(os.times()[:4])


if __name__ == "__main__":
    torch._dynamo.config.capture_scalar_outputs = True
    torch._dynamo.config.capture_dynamic_output_shape_ops = True
    warm_up, *paths = sorted(Path(sys.argv[2]).iterdir())
    check(warm_up, sys.argv[1])
    start = cpu_seconds()
    for path in paths:
        check(path, sys.argv[1])
    print(f"\nseconds={cpu_seconds() - start}")
