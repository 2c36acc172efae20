"""Run with `python -c`. The other modules arrive on the channel, so nothing is installed or written."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import json
import os
import signal
import socket
import sys
import time
import types

PACKAGE = "stridefuzz_worker"
CHANNEL = 3
THREADS = "STRIDEFUZZ_THREADS"
# Old releases take any value of these for yes.
SWITCHES = ("TORCHDYNAMO_SUPPRESS_ERRORS", "TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")


class SentModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = {PACKAGE: ""}
        self.packages = {PACKAGE}
        for file, source in sources.items():
            *folders, name = os.path.splitext(file)[0].split("/")
            if name != "__init__":
                self.sources[".".join([PACKAGE, *folders, name])] = source
            elif folders:
                self.sources[".".join([PACKAGE, *folders])] = source
                self.packages.add(".".join([PACKAGE, *folders]))

    def find_spec(self, fullname: str, *_: object, **__: object) -> importlib.machinery.ModuleSpec | None:
        if fullname not in self.sources:
            return None
        return importlib.machinery.ModuleSpec(fullname, self, is_package=fullname in self.packages)

    def get_source(self, name: str) -> str:
        return self.sources[name]

    def exec_module(self, module: types.ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), module.__dict__)


def leave_nothing_behind() -> None:
    """A server that is killed cannot end the processes that it has started. This twin does."""
    server = os.getpid()
    if os.fork() == 0:
        os.close(CHANNEL)
        while os.getppid() == server:
            time.sleep(0.2)
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    leave_nothing_behind()
    # A pool of threads would not survive a fork. A Python program gets the user's threads back after the last one.
    os.environ[THREADS] = os.environ.get("OMP_NUM_THREADS", "")
    os.environ["OMP_NUM_THREADS"] = "1"
    for switch in SWITCHES:
        os.environ.pop(switch, None)
    os.set_inheritable(CHANNEL, False)
    requests = socket.socket(fileno=CHANNEL)
    with requests.makefile(encoding="utf-8") as lines:
        greeting = json.loads(lines.readline())
    sys.meta_path.insert(0, SentModules(greeting["modules"]))
    requests.sendall(b"ready\n")
    importlib.import_module(f"{PACKAGE}._worker.fork_server").serve(requests, greeting["may_load_torch"])
