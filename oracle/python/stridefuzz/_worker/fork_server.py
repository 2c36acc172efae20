"""Gives the harness a clean Python in a fraction of a second.

The first process loads nothing. It forks a second, which imports PyTorch, compiles a small function once with each
backend that is asked for, and forks a worker for each request. If that second process finds that it can no longer
fork safely, or dies, the first takes over, and its workers load PyTorch for themselves.

A request is the name of a backend, padded to REQUEST_BYTES, with two descriptors: the worker's channel and its output.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import threading
import traceback
from pathlib import Path
from typing import Callable, NoReturn

from .script import run_script

REQUEST_BYTES = 32
PR_SET_CHILD_SUBREAPER = 36


def _fork(body: Callable[[], object]) -> int:
    sys.stdout.flush()
    pid = os.fork()
    if pid == 0:
        _run_and_exit(body)
    return pid


def _run_and_exit(body: Callable[[], object]) -> NoReturn:
    status = 1
    try:
        result = body()
        status = result if isinstance(result, int) else 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)  # Unloading torch takes a second, and nothing needs it.


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def _kill_orphans() -> None:
    """Each that dies hands its own children to this process."""
    while orphans := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        for orphan in map(int, orphans):
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)


def _work(channel: int, output: int) -> int:
    os.setpgid(0, 0)
    os.set_inheritable(channel, False)
    os.dup2(output, 1)
    os.dup2(output, 2)
    requests = os.fdopen(channel, "r", encoding="utf-8")
    replies = os.fdopen(os.dup(channel), "w", encoding="utf-8", errors="replace")  # A message may quote any bytes.
    print(json.dumps({"pid": os.getpid()}), file=replies, flush=True)
    options = json.loads(requests.readline())
    if "script" in options:
        return run_script(options["script"])
    importlib.import_module(".serve", __package__).serve(options, requests, replies)
    return 0


def _keep(requests: socket.socket, channel: int, output: int) -> None:
    """Tells the harness how its worker ended. Once either has gone, so has all that the worker started."""
    requests.close()
    os.setpgid(0, 0)  # It has to outlive the server.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # A daemon leaves the group, and then comes here.
    worker = _fork(lambda: _work(channel, output))
    with contextlib.suppress(OSError):
        os.setpgid(worker, worker)

    def kill_on_hangup() -> None:
        watch = select.poll()
        watch.register(channel, select.POLLRDHUP)
        watch.poll()
        _kill_group(worker)

    threading.Thread(target=kill_on_hangup, daemon=True).start()
    while (waited := os.wait())[0] != worker:
        pass
    status = waited[1]
    _kill_group(worker)
    ended = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    with contextlib.suppress(OSError):
        os.write(channel, f"\n{json.dumps({'ended': ended})}\n".encode())  # The worker may have left half a line.
    _kill_orphans()


def _answer(requests: socket.socket, get_ready: Callable[[str], bool]) -> None:
    """A request stays in the socket until this process is sure that it can answer."""
    keepers: list[int] = []
    while backend := requests.recv(REQUEST_BYTES, socket.MSG_PEEK):
        if not get_ready(backend.decode().strip()):
            return
        descriptors = array.array("i")
        _, ancillary, _, _ = requests.recvmsg(REQUEST_BYTES, socket.CMSG_SPACE(2 * descriptors.itemsize))
        descriptors.frombytes(ancillary[0][2])
        keepers = [keeper for keeper in keepers if os.waitpid(keeper, os.WNOHANG)[0] == 0]
        keepers.append(_fork(lambda ends=descriptors: _keep(requests, *ends)))  # type: ignore[misc]
        for descriptor in descriptors:
            os.close(descriptor)
    for keeper in keepers:
        os.waitpid(keeper, 0)  # So that the workers' CPU time is counted.


def _load_and_answer(requests: socket.socket) -> None:
    gc.disable()  # Until it is ready: collections would take a sixth of the load, and find next to nothing.
    _answer(requests, importlib.import_module(".warm_up", __package__).get_ready)


def serve(requests: socket.socket, may_load_torch: bool) -> None:
    if may_load_torch:
        os.waitpid(_fork(lambda: _load_and_answer(requests)), 0)
    _answer(requests, lambda _: True)
