"""Runs the shards of `stridefuzz nightly --ray` as Ray tasks. The program has this file built in.

With any other arguments than `--drive ADDRESS` it is Ray's own command line, so that a cluster can be started with
the same Ray: `python scripts/ray_driver.py start --head`. Where Python has no Ray, it is installed into the cache.
"""

from __future__ import annotations

import fcntl
import importlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Iterator

RAY = "ray[client]==2.61.0"
CHANNEL = 3
LONGEST_WAIT = 900  # Seconds, for a node to start or to come free.


def make_ray_importable() -> None:
    if importlib.util.find_spec("ray") is not None:
        return
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("STRIDEFUZZ_CACHE") or home / "stridefuzz")
    folder = cache / f"ray-{RAY.rpartition('=')[2]}-{sys.implementation.cache_tag}"
    cache.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            if subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, RAY]) != 0:
                sys.exit(f"pip could not install {RAY}; --ray-python names a Python that has Ray")
            (folder / ".complete").touch()
    sys.path.append(str(folder))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))


def run_shard(programs: list[str], text: str, seconds: float) -> dict[str, str]:
    """On a node, so that its time does not run while it waits for one."""
    program = next(filter(None, map(shutil.which, programs)), None)
    if program is None:
        return {"failed": f"a node has no program {' or '.join(programs)}; --ray-program names it"}
    try:
        done = subprocess.run(
            [program, "shard"], input=text, capture_output=True, encoding="utf-8", errors="replace", timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return {"lost": "the shard did not end in time"}
    if done.returncode < 0:
        return {"lost": f"the shard was killed by signal {-done.returncode}"}
    return {"output": done.stdout} if done.returncode == 0 else {"failed": done.stderr[-2000:]}


def run_round(ray: Any, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A task is not tried again, since its time has passed. The next round has new seeds."""
    task = ray.remote(num_cpus=1, max_retries=0)(run_shard)
    pending = {
        task.options(num_gpus=shard["gpus"]).remote(request["programs"], shard["input"], shard["seconds"]): index
        for index, shard in enumerate(request["tasks"])
    }
    deadline = time.monotonic() + LONGEST_WAIT + max(shard["seconds"] for shard in request["tasks"])
    while pending:
        ready, late = ray.wait(list(pending), timeout=max(deadline - time.monotonic(), 0))
        for reference in [] if ready else late:
            ray.cancel(reference, force=True)
            yield {"index": pending.pop(reference), "lost": "the shard gave no answer in time"}
        for reference in ready:
            try:
                outcome = ray.get(reference)
            except ray.exceptions.RayError as error:
                outcome = {"lost": type(error).__name__}
            yield {"index": pending.pop(reference), **outcome}


def grow(ray: Any, gpus: int) -> None:
    """An autoscaler adds a node only for a task that is waiting."""
    task = ray.remote(num_cpus=1, num_gpus=gpus)(lambda: None).remote()
    if not ray.wait([task], timeout=LONGEST_WAIT)[0]:
        ray.cancel(task)


def join(ray: Any, address: str, tries: int = 5) -> None:
    """The server that Ray forks for a client sometimes dies at birth (ray#63202)."""
    try:
        ray.init(address=address, log_to_driver=False)
    except ConnectionAbortedError:
        if tries == 1:
            raise
        ray.shutdown()
        join(ray, address, tries - 1)


def drive(address: str) -> None:
    os.set_inheritable(CHANNEL, False)
    ray = importlib.import_module("ray")
    try:
        join(ray, address)
    except Exception as error:
        sys.exit(f"cannot join the cluster: {error}")
    with open(CHANNEL, encoding="utf-8") as requests, open(os.dup(CHANNEL), "w", encoding="utf-8") as replies:
        for request in map(json.loads, requests):
            if request["do"] == "grow":
                grow(ray, request["gpus"])
            resources = ray.cluster_resources()
            count = {"cpus": int(resources.get("CPU", 0)), "gpus": int(resources.get("GPU", 0))}
            for reply in run_round(ray, request) if request["do"] == "run" else [count]:
                print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    del sys.path[0]  # What lies in the working folder must not pass for Ray.
    make_ray_importable()
    if sys.argv[1:2] == ["--drive"]:
        drive(sys.argv[2])
    else:
        importlib.import_module("ray.scripts.scripts").main()
