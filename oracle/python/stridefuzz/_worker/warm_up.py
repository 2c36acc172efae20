"""Pays once, before any fork, for what PyTorch loads and builds on first use."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import threading
import warnings

import torch

from .._compilers.compiler import proven_backends
from .._compilers.generated_code import probe_vector_instructions
from .._torch_internals import CORE, DYNAMO
from .._triton import simulation
from . import serve  # noqa: F401  (so that no worker has to load it)
from .isolation import can_fork, prepare_to_fork


def _keep_progress_bars_to_this_process() -> None:
    """FX makes one for each graph, even a hidden one. tqdm would start a thread, and share a lock with each fork."""
    with contextlib.suppress(ImportError):
        bar = importlib.import_module("tqdm").tqdm
        bar.monitor_interval = 0
        bar.set_lock(threading.RLock())


def _write_through_a_view(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    x[1:].add_(1)
    return x * y


def _autograd_starts_threads() -> bool:
    """It starts one for each GPU, and fake tensors make a CUDA build pretend to have some. So a fork tries it."""
    child = os.fork()
    if child == 0:
        try:
            with CORE.FakeTensorMode():
                torch.ones(1, requires_grad=True).sum().backward()
        finally:
            os._exit(0 if can_fork() else 1)
    return os.waitpid(child, 0)[1] != 0


def _compile_once(backend: str) -> None:
    compiled = torch.compile(_write_through_a_view, backend=backend, dynamic=True)
    result = compiled(torch.ones(64), torch.ones(64, requires_grad=not _autograd_starts_threads()))
    if result.requires_grad:
        result.sum().backward()
    DYNAMO.reset()


def _simulate_once() -> None:
    if simulation.is_available():  # The worker says what is missing.
        with simulation.simulated_gpu():
            _compile_once("inductor")


def _export_once(adapter: str) -> None:
    with contextlib.suppress(Exception):  # The worker says what is missing.
        torch.export.export(torch.nn.ReLU(), (torch.ones(2),), strict=False).run_decompositions().module()
        for name in importlib.import_module(f".._compilers.adapter_{adapter}", __package__).Adapter.slow_imports:
            importlib.import_module(name)


def get_ready(backend: str) -> bool:
    """False if no worker may be forked from this process any more. With no backend, it only loads."""
    if backend not in proven_backends:
        torch.set_num_threads(1)
        _keep_progress_bars_to_this_process()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            DYNAMO.is_present()  # Which loads it. The worker says what is missing.
            if backend.startswith("export:"):
                _export_once(backend.partition(":")[2])
            elif backend == simulation.BACKEND:
                _simulate_once()
            elif backend:
                if backend == "inductor":
                    probe_vector_instructions()
                _compile_once(backend)
        proven_backends.add(backend)
        prepare_to_fork()
    gc.enable()
    return can_fork()
