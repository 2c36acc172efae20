"""`model_costs.py BACKEND PROGRAM...` prints what a check of each program costs, beside compiling it.

Each figure comes from a process of its own, with empty caches, and is that process's CPU time with its children's.
The baseline loads the program, and makes its calls compiled, with a backward where there is one. An eager run is the
same calls, timed in that process afterwards.
"""

from __future__ import annotations

import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from typing import Any, Callable


def make_calls(program: dict[str, Any], fn: Callable[..., Any]) -> None:
    import torch

    for args in program["calls"]():
        leaves = torch.utils._pytree.tree_leaves(fn(*args))
        roots = [leaf.sum() for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.grad_fn is not None]
        if roots:
            torch.autograd.backward(roots)


def compile_plainly(backend: str, file: str) -> None:
    import torch

    torch.set_num_threads(1)
    program = runpy.run_path(file)
    make_calls(program, torch.compile(program["fn"], backend=backend, dynamic=False))
    start = time.process_time()
    make_calls(program, program["fn"])
    print(time.process_time() - start)


def cpu_seconds_of(command: list[str]) -> tuple[float, str]:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            **os.environ,
            "TMPDIR": folder,
            "TORCHINDUCTOR_CACHE_DIR": folder,
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return spent() - before, done.stdout


def main(backend: str, files: list[str]) -> None:
    print("| Program | The check | Compiling it | An eager run | Ratio to twice the compilation and ten runs |")
    print("| --- | --: | --: | --: | --: |")
    for file in files:
        plain, output = cpu_seconds_of([sys.executable, __file__, "--plain", backend, file])
        eager = float(output.split()[-1])
        check, _ = cpu_seconds_of(
            ["stridefuzz", "replay", file, f"--target=torch:{backend}", f"--python={sys.executable}"]
        )
        ratio = check / (2 * (plain - eager) + 10 * eager)
        print(
            f"| {os.path.basename(file)} | {check:.1f} s | {plain - eager:.1f} s | {eager:.3f} s | {ratio:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1] == "--plain":
        compile_plainly(sys.argv[2], sys.argv[3])
    else:
        main(sys.argv[1], sys.argv[2:])
