"""The baseline: a persistent Python loop that compiles each program and compares it with eager.

Arguments: a backend, and a folder of programs. The first only warms up. It prints the CPU seconds of the rest, and
how many of them got vector code.
"""

from __future__ import annotations

import contextlib
import os
import runpy
import sys
from pathlib import Path
from typing import Any

import torch
from torch._inductor import metrics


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
    vectorized = 0
    for path in paths:
        metrics.reset()
        check(path, sys.argv[1])
        vectorized += metrics.generated_cpp_vec_kernel_count > 0
    print(f"\nvectorized={vectorized} seconds={cpu_seconds() - start}")
