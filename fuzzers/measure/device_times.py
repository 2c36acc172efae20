"""Times the workloads that `kernel_costs FOLDER ARCH` wrote, on the GPU: the engine's kernels, eager and Inductor.

The engine's kernels are launched from here so that one clock and one cold cache serve all three.
"""

from __future__ import annotations

import ctypes
import functools
import json
import runpy
import statistics
import sys
from pathlib import Path
from typing import Any, Callable

import torch

LOCAL_SIZE_BYTES = 3  # CUfunction_attribute
NUM_REGS = 4


def driver(name: str, *arguments: object) -> None:
    status = getattr(libcuda, name)(*arguments)
    if status != 0:
        raise RuntimeError(f"{name} gave {status}")


def microseconds(step: Callable[[], object]) -> float:
    """Reading a gigabyte first empties the cache, and keeps the GPU busy while Python makes the launches."""
    step()
    times = []
    for _ in range(30):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        ballast.max()
        ballast.max()
        start.record()
        step()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000)
    return float(statistics.median(times))


class Kernels:
    def __init__(self, plan: dict[str, Any], cubin: bytes) -> None:
        module = ctypes.c_void_p()
        driver("cuModuleLoadData", ctypes.byref(module), cubin)
        self.buffers = [torch.ones(size // 4, device="cuda") for size in plan["buffers"]]
        self.launches = []
        for launch in plan["launches"]:
            function = ctypes.c_void_p()
            driver("cuModuleGetFunction", ctypes.byref(function), module, launch["name"].encode())
            values = [self.buffers[buffer].data_ptr() for buffer in launch["buffers"]] + launch["scalars"]
            words = [ctypes.c_int64(value) for value in values]
            addresses = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
            self.launches.append((function, launch["blocks"], launch["threads"], addresses, words))

    def __call__(self) -> None:
        for function, blocks, threads, addresses, _ in self.launches:
            driver("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, None, addresses, None)

    def most(self, attribute: int) -> int:
        values = [ctypes.c_int() for _ in self.launches]
        for value, launch in zip(values, self.launches):
            driver("cuFuncGetAttribute", ctypes.byref(value), attribute, launch[0])
        return max(value.value for value in values)


def print_row(path: Path, copy_bandwidth: float) -> None:
    plan = json.loads(path.read_text())
    kernels = Kernels(plan, path.with_suffix(".cubin").read_bytes())
    program = runpy.run_path(str(path.with_suffix(".py")))
    arguments = program["calls"]()[0]
    torch._dynamo.reset()
    ours = microseconds(kernels)
    eager = microseconds(functools.partial(program["fn"], *arguments))
    inductor = microseconds(functools.partial(torch.compile(program["fn"], dynamic=False), *arguments))
    share = f"{plan['least_bytes'] / ours / copy_bandwidth:.0%}" if plan["is_contiguous"] else ""
    cells = [plan["name"], f"{ours:.1f}", f"{eager:.1f}", f"{inductor:.1f}", share]
    print("|", " | ".join([*cells, str(kernels.most(NUM_REGS)), str(kernels.most(LOCAL_SIZE_BYTES))]), "|", flush=True)


if __name__ == "__main__":
    libcuda = ctypes.CDLL("libcuda.so.1")
    ballast = torch.ones(1 << 28, device="cuda")
    source, destination = torch.ones(2, 1 << 24, device="cuda")
    bandwidth = 2 * source.nbytes / microseconds(lambda: destination.copy_(source))
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}: a copy moves {bandwidth / 1e3:.0f} GB/s")
    print("| Workload | Engine, µs | Eager | Inductor | Of copy bandwidth | Registers | Spilled bytes |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    for plan_path in sorted(Path(sys.argv[1]).glob("*.json")):
        print_row(plan_path, bandwidth)
