"""What PyTorch asks about the GPU, answered as an H100 would. `torch.cuda.is_available()` stays as it is."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import types
from typing import Any, Callable, Iterator
from unittest import mock

import torch

from .._torch_internals import SIMULATED_GPU

H100 = types.SimpleNamespace(
    name="NVIDIA H100",
    gcnArchName="",
    major=9,
    minor=0,
    multi_processor_count=132,
    total_memory=80 << 30,
    warp_size=32,
    regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048,
    max_threads_per_block=1024,
    L2_cache_size=50 << 20,
    shared_memory_per_block=49152,
    shared_memory_per_block_optin=232448,
    shared_memory_per_multiprocessor=233472,
)
OF_TORCH_CUDA = {
    "get_device_properties": H100,
    "get_device_capability": (H100.major, H100.minor),
    "get_device_name": H100.name,
    "current_device": 0,
}
OF_THE_INTERFACE = {
    "get_device_properties": H100,
    "is_bf16_supported": True,
    **dict.fromkeys(("current_device", "exchange_device", "maybe_exchange_device", "get_raw_stream"), 0),
    **dict.fromkeys(("set_device", "synchronize")),
}
CUDA, META = 1, 14  # In c10::DeviceType.


def _giving(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


@contextlib.contextmanager
def _with_the_body_of(replacement: Callable[..., object], cached: Any) -> Iterator[None]:
    """Many modules have imported it by name, so it is changed in place."""
    own, cached.__wrapped__.__code__ = cached.__wrapped__.__code__, replacement.__code__
    cached.cache_clear()
    try:
        yield
    finally:
        cached.__wrapped__.__code__ = own
        cached.cache_clear()


@contextlib.contextmanager
def _with_a_device_guard() -> Iterator[None]:
    """Some operators take a guard for a fake tensor's device. That of the meta device does nothing."""
    guards = (ctypes.c_void_p * (META + 1)).in_dll(
        ctypes.CDLL("libc10.so"), "_ZN3c104impl26device_guard_impl_registryE"
    )
    own, guards[CUDA] = guards[CUDA], guards[META]
    try:
        yield
    finally:
        guards[CUDA] = own


@contextlib.contextmanager
def simulated_device() -> Iterator[None]:
    times = itertools.cycle((1.0, 2.0, 3.0))  # So that of two kernels, now one is faster and now the other.
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        enter(_with_the_body_of(lambda *_, **__: True, SIMULATED_GPU.has_triton))
        enter(_with_the_body_of(lambda: "SIMULATED", SIMULATED_GPU.hash_of_triton))
        enter(_with_a_device_guard())
        enter(SIMULATED_GPU.patch("use_gpu_driver", _giving(None)))
        enter(mock.patch.dict(SIMULATED_GPU.properties_for_workers, cuda=[H100]))
        for name, value in OF_TORCH_CUDA.items():
            enter(mock.patch.object(torch.cuda, name, _giving(value)))
        for name, value in OF_THE_INTERFACE.items():
            enter(mock.patch.object(SIMULATED_GPU.CudaInterface, name, staticmethod(_giving(value))))
        for name in ("benchmark", "benchmark_gpu"):
            enter(mock.patch.object(SIMULATED_GPU.benchmarker, name, lambda *_, **__: next(times)))
        stack.callback(SIMULATED_GPU.properties_of.cache_clear)
        SIMULATED_GPU.properties_of.cache_clear()
        yield
