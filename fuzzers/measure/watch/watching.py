"""`watching.py costs [BACKEND]` times 200 training steps, plain and watched, each with empty caches and on one thread.

`watching.py bugs` runs each listed silent bug of torch.compile as a script, under `watch`.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
LOUD = {"crash", "error", "timeout"}


def cost_of(command: list[str]) -> tuple[float, ...]:
    """Seconds by the clock and of CPU time, and the megabytes of the largest process."""
    with tempfile.TemporaryDirectory() as folder:
        one_thread = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        environment = {**os.environ, **one_thread, "TMPDIR": folder, "TORCHINDUCTOR_CACHE_DIR": folder}
        begun = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, env=environment).pid, 0)
    if status != 0:
        raise RuntimeError(f"{command} has failed")
    return time.monotonic() - begun, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def costs(backend: str = "inductor") -> None:
    training = [sys.executable, str(HERE / "training.py"), backend]
    plain, watched = cost_of(training), cost_of(["stridefuzz", "watch", "--", *training])
    print("| | Plain | Watched | Ratio |\n| --- | --: | --: | --: |")
    for name, before, after in zip(("Seconds", "CPU seconds", "Peak megabytes"), plain, watched):
        print(f"| {name} | {before:.0f} | {after:.0f} | {after / before:.2f} |")


def is_caught(file: Path, backend: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        script = [str(HERE / "plain.py"), str(file), backend]
        if file.suffix == ".case":
            # The export of a case with a warm cache would have stridefuzz replay it.
            cold, script = Path(folder, "cold.case"), [f"{folder}/script.py"]
            cold.write_text(file.read_text().replace("\nwarm_cache\n", "\n"))
            export = ["stridefuzz", "export", str(cold), "--to=python", f"--target=torch:{backend}", "-o", *script]
            subprocess.run(export, check=True)
            if cold.read_text() != file.read_text():
                script = [str(HERE / "plain.py"), *script, backend, "--afresh"]
        subprocess.run(["stridefuzz", "watch", f"--out={folder}", "--", sys.executable, *script], capture_output=True)
        return bool(json.loads(Path(folder, "report.json").read_text())["findings"])


def bugs(*names: str) -> None:
    caught = []
    for file in sorted([*ROOT.glob("corpus/pytorch/found/*.case"), *ROOT.glob("corpus/python/*.py")]):
        notes = file.read_text()
        kinds = re.findall(r"torch:(aot_eager|inductor) ([\w-]+)", notes.partition("# Expect:")[2].partition("\n")[0])
        failures = [pair for pair in kinds if pair[1] not in ("agreed", "refused", "invalid", "inconclusive")]
        if not failures or failures[0][1] in LOUD or "# Caveat:" in notes or (names and file.stem not in names):
            continue
        caught.append(is_caught(file, failures[0][0]))
        print(f"| {file.stem} | {' | '.join(failures[0])} | {'caught' if caught[-1] else 'missed'} |", flush=True)
    print(f"\nCaught: {sum(caught)} of {len(caught)}.")


if __name__ == "__main__":
    (bugs if sys.argv[1] == "bugs" else costs)(*sys.argv[2:])
