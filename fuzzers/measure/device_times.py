"""Times eager and Inductor on the GPU, on the workloads that `engine_times FOLDER` has timed for the engine."""

from __future__ import annotations

import functools
import json
import runpy
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable

import torch


def microseconds(step: Callable[[], object]) -> float:
    """Reading a large tensor first empties the cache, and keeps the GPU busy while Python makes the launches."""
    step()
    times: list[float] = []
    end_of_time = time.monotonic() + 1
    while not times or (len(times) < 30 and time.monotonic() < end_of_time):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        ballast.max()
        ballast.max()
        start.record()
        step()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000)
    return float(statistics.median(times))


def print_row(folder: Path, workload: dict[str, Any], copy_bandwidth: float) -> None:
    program = runpy.run_path(str(folder / workload["program"]))
    arguments = program["calls"]()[0]
    torch._dynamo.reset()
    ours = workload["microseconds"]
    eager = microseconds(functools.partial(program["fn"], *arguments))
    inductor = microseconds(functools.partial(torch.compile(program["fn"], dynamic=False), *arguments))
    share = f"{workload['least_bytes'] / ours / copy_bandwidth:.0%}" if workload["is_contiguous"] else ""
    print(f"| {workload['name']} | {ours:.1f} | {eager:.1f} | {inductor:.1f} | {share} |", flush=True)


if __name__ == "__main__":
    timed = json.loads(Path(sys.argv[1], "engine.json").read_text())
    ballast = torch.ones(16 * timed["side"] ** 2, device="cuda")
    source, destination = torch.ones(2, timed["side"] ** 2, device="cuda")
    bandwidth = 2 * source.nbytes / microseconds(lambda: destination.copy_(source))
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}: a copy moves {bandwidth / 1e3:.0f} GB/s")
    print("| Workload | Engine, µs | Eager | Inductor | Of copy bandwidth |\n| --- | --: | --: | --: | --: |")
    for row in timed["workloads"]:
        print_row(Path(sys.argv[1]), row, bandwidth)
