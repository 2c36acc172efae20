"""Turns the simulated GPU on and off. Importing this needs neither Triton nor NumPy."""

from __future__ import annotations

import contextlib
import importlib.util
import re
import shlex
import sys
from typing import Callable, Iterator
from unittest import mock

import torch
from torch import Tensor

from .._program.program import editing_sources, tensors_in
from .._torch_internals import SIMULATED_GPU, MissingInterface, release
from .faults import UNWRITTEN_RESULT, KernelFault
from .tuning import Tuning

BACKEND = "triton"
DEVICE = "a simulated NVIDIA H100"
TRITON_SINCE = {(2, 16): "3.9", (2, 14): "3.8", (2, 0): "3.6"}  # By the release of PyTorch.
ON_THE_CPU = {r"""(["'])cuda(:\d+)?\1""": '"cpu"', r"\.cuda\(\)": ".cpu()", r"\.is_cuda\b": ".is_cpu"}


def _missing_packages() -> list[str]:
    version = next(version for since, version in TRITON_SINCE.items() if release() >= since)
    packages = {"triton": f"triton~={version}.0", "numpy": "numpy"}
    return [package for module, package in packages.items() if importlib.util.find_spec(module) is None]


def is_available() -> bool:
    return not _missing_packages() and SIMULATED_GPU.is_present()


def _on_the_cpu(source: str) -> str:
    for pattern, replacement in ON_THE_CPU.items():
        source = re.sub(pattern, replacement, source)
    return source


@contextlib.contextmanager
def users_kernels() -> Iterator[None]:
    """Where Triton is installed, a file that has kernels loads and runs with its tensors on the CPU."""
    if not is_available():
        yield
        return
    from .kernel import simulated_launches

    with simulated_launches(), editing_sources(lambda text: _on_the_cpu(text) if "triton" in text else text):
        yield


def with_all_results_written(call: Callable[[], object]) -> object:
    """For a user's operator, which gets its results from `torch.empty` and has a kernel fill them."""
    if not is_available():
        return call()
    from .memory import count_unwritten, poisoned

    def fresh(tensor: Tensor) -> Tensor:
        return poisoned(tensor) if type(tensor) is Tensor and tensor.is_cpu else tensor

    with contextlib.ExitStack() as stack:
        for owner, name in [(torch, "empty"), (torch, "empty_like"), (torch, "empty_strided"), (Tensor, "new_empty")]:
            make = getattr(owner, name)
            stack.enter_context(mock.patch.object(owner, name, lambda *a, _make=make, **k: fresh(_make(*a, **k))))
        returned = call()
    for place, result in enumerate(tensors_in(returned)):
        if count := count_unwritten(result):
            raise KernelFault(UNWRITTEN_RESULT, f"{count} of the {result.numel()} elements of result {place}")
    return returned


@contextlib.contextmanager
def simulated_gpu() -> Iterator[Tuning]:
    """Within it, the backend "inductor" takes its GPU path."""
    if missing := _missing_packages():
        command = shlex.join([sys.executable, "-m", "pip", "install", *missing])
        raise MissingInterface(f"the target triton lacks a package; install it with: {command}")
    SIMULATED_GPU.require()
    from .device import simulated_device
    from .inductor import SimulatedInductor
    from .kernel import simulated_launches

    tuning = Tuning()
    with simulated_launches(), simulated_device(), SimulatedInductor(tuning).installed(), editing_sources(_on_the_cpu):
        yield tuning
