"""`hunt.py [SECONDS [BATCH...]]` hunts for the mutants of mutants.tsv, ten at once, against stock PyTorch.

A batch has that many seconds on one core, in rounds. After a round, each mutant replays the findings alone. It is
killed if one of them fails with it, and leaves the batch, so that it does not hide the others.
"""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from mutation import Mutant

HERE = Path(__file__).resolve().parent
BATCH = 10
# The share of the time for each round. Most mutants die early, and then only make work for triage.
ROUNDS = (0.1, 0.15, 0.25, 0.5)


def python_with(mutants: list[Mutant], folder: Path) -> Path:
    names = " ".join(map(str, mutants))
    (folder / "sitecustomize.py").write_text(f"import mutation\nmutation.plant({names!r})\n")
    python = folder / "python"
    path = shlex.quote(f"{folder}:{HERE}")
    python.write_text(f'#!/bin/sh\nPYTHONPATH={path} exec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    return python


def failures(command: list[str], mutants: list[Mutant], folder: Path) -> list[str]:
    """The cases that fail with the mutants, and not without."""
    target = [f"--target=torch:{mutants[0].backend}", f"--python={python_with(mutants, folder)}"]
    done = subprocess.run(
        ["stridefuzz", *command, *target, f"--baseline-python={sys.executable}", "--json"],
        capture_output=True,
        text=True,
    )
    if done.returncode > 1:
        raise RuntimeError(done.stderr)
    return [finding["case"] for finding in json.loads(done.stdout)["findings"]]


def hunt(batch: list[Mutant], seconds: int) -> dict[Mutant, int]:
    """For each that is killed, the seconds of hunting up to the end of that round."""
    killed: dict[Mutant, int] = {}
    spent = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed, share in enumerate(ROUNDS, 1):
            alive = [mutant for mutant in batch if mutant not in killed]
            if not alive:
                break
            spent += round(seconds * share)
            search = ["fuzz", f"--time={round(seconds * share)}", f"--seed={seed}", f"--out={folder}/out{seed}"]
            cases = failures(search, alive, folder)
            killed.update(
                {mutant: spent for mutant in alive if cases and failures(["replay", *cases], [mutant], folder)}
            )
    return killed


def main(seconds: int, numbers: list[int]) -> None:
    rows = [line.split("\t") for line in (HERE / "mutants.tsv").read_text().splitlines() if line[0] != "#"]
    needs = {Mutant.parse(name): need for name, need, _ in rows}
    # Neighbours in the list need the same, so they go to different batches.
    batches = []
    for backend in ("aot_eager", "inductor"):
        mutants = [mutant for mutant in needs if mutant.backend == backend]
        count = -(-len(mutants) // BATCH)
        batches += [mutants[first::count] for first in range(count)]
    print("| Batch | Mutant | Its witness | Killed within |\n| --- | --- | --- | --- |")
    for number in numbers or range(1, len(batches) + 1):
        killed = hunt(batches[number - 1], seconds)
        for mutant in batches[number - 1]:
            result = f"{killed[mutant]} s" if mutant in killed else "survived"
            print(f"| {number} | `{mutant}` | {needs[mutant]} | {result} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1200, [int(number) for number in sys.argv[2:]])
