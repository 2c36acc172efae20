"""without_a_gpu.py SCRIPT FOLDER runs device_times.py on the CPU, with aot_eager in the place of Inductor."""

import functools
import sys
import time
from pathlib import Path
from unittest import mock

import torch


class Event:
    def __init__(self, enable_timing: bool) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def synchronize(self) -> None:
        pass

    def elapsed_time(self, end: "Event") -> float:
        return (end.seconds - self.seconds) * 1000


def on_the_cpu(script: Path) -> str:
    return script.read_text().replace('"cuda"', '"cpu"')


if __name__ == "__main__":
    del sys.argv[0]
    for workload in Path(sys.argv[1]).glob("*.py"):
        workload.write_text(on_the_cpu(workload))
    mock.patch("torch.compile", functools.partial(torch.compile, backend="aot_eager")).start()
    mock.patch.multiple("torch.cuda", Event=Event, get_device_name=lambda: "The CPU, as a mock").start()
    exec(on_the_cpu(Path(sys.argv[0])), {"__name__": "__main__"})
