"""Measures hunts and the gate on the mutants of mutants.tsv, against stock PyTorch.

A hunt has ten at once, and its seconds on one core, in rounds. After a round, each mutant replays the findings alone.
It is killed by those that fail with it, and then leaves the batch, so that it does not hide the others.
"""

from __future__ import annotations

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from mutation import Mutant

HERE = Path(__file__).resolve().parent
BATCH = 10
# The share of the time for each round. Most mutants die early, and then only make work for triage.
ROUNDS = (0.25, 0.25, 0.5)


class Kill(NamedTuple):
    seconds: int  # Of hunting, up to the end of its round.
    findings: list[dict[str, Any]]


def python_with(mutants: list[Mutant], folder: Path) -> Path:
    names = " ".join(map(str, mutants))
    (folder / "sitecustomize.py").write_text(f"import mutation\nmutation.plant({names!r})\n")
    python = folder / "python"
    path = shlex.quote(f"{folder}:{HERE}")
    python.write_text(f'#!/bin/sh\nPYTHONPATH={path} exec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    return python


def findings_of(command: list[str], mutants: list[Mutant], folder: Path) -> list[dict[str, Any]]:
    target = [f"--target=torch:{mutants[0].backend}", f"--python={python_with(mutants, folder)}"]
    done = subprocess.run(["stridefuzz", *command, *target, "--json"], capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return list(json.loads(done.stdout)["findings"])


def search(command: str, seconds: int, seed: int, out: Path) -> list[str]:
    return [command, f"--time={seconds}", f"--seed={seed}", f"--out={out}", f"--baseline-python={sys.executable}"]


def hunt(batch: list[Mutant], seconds: int, flags: list[str], folder: Path) -> dict[Mutant, Kill]:
    killed: dict[Mutant, Kill] = {}
    spent = 0
    for seed, share in enumerate(ROUNDS, 1):
        alive = [mutant for mutant in batch if mutant not in killed]
        if not alive:
            break
        spent += round(seconds * share)
        command = search("fuzz", round(seconds * share), seed, folder / f"out{seed}") + flags
        found = {finding["case"]: finding for finding in findings_of(command, alive, folder)}
        print(f"Round {seed}: {len(found)} findings, with {len(alive)} mutants.", file=sys.stderr)
        for mutant in alive if found else []:
            if own := [found[failing["case"]] for failing in findings_of(["replay", *found], [mutant], folder)]:
                killed[mutant] = Kill(spent, own)
    return killed


def names_its_file(finding: dict[str, Any], mutant: Mutant) -> bool:
    return any(place["file"] == mutant.module.replace(".", "/") + ".py" for place in finding["location"][:3])


def hunt_batches(needs: dict[Mutant, str], options: argparse.Namespace) -> None:
    # Neighbours in the list need the same, so they go to different batches.
    batches = []
    for backend in ("aot_eager", "inductor"):
        mutants = [mutant for mutant in needs if mutant.backend == backend]
        count = -(-len(mutants) // BATCH)
        batches += [mutants[first::count] for first in range(count)]
    print("| Batch | Mutant | Its witness | Killed within | Findings | That name its file |\n" + "| --- " * 6 + "|")
    for number in options.batches or range(1, len(batches) + 1):
        folder = options.out / f"batch{number}"
        folder.mkdir(parents=True, exist_ok=True)
        killed = hunt(batches[number - 1], options.seconds, ["--unguided"] * options.unguided, folder)
        for mutant in batches[number - 1]:
            seconds, findings = killed.get(mutant, (0, []))
            located = sum(names_its_file(finding, mutant) for finding in findings)
            result = f"{seconds} s" if findings else "survived"
            ids = " ".join(finding["id"] for finding in findings)
            print(f"| {number} | `{mutant}` | {needs[mutant]} | {result} | {ids} | {located} |", flush=True)


def gate_each(mutants: list[Mutant], options: argparse.Namespace) -> None:
    print("| Mutant | Stopped after | At fault |\n| --- | --- | --- |")
    for number, mutant in enumerate(mutants):
        begun = time.monotonic()
        findings = findings_of(search("gate", options.seconds, 1, options.out / f"gate{number}"), [mutant], options.out)
        result = f"{time.monotonic() - begun:.0f} s | {findings[0]['stage']}" if findings else "passed | "
        print(f"| `{mutant}` | {result} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=1200)
    parser.add_argument("batches", type=int, nargs="*")
    parser.add_argument("--unguided", action="store_true")
    parser.add_argument("--gate", action="store_true", help="gate every third mutant alone, for that many seconds")
    parser.add_argument("--out", type=Path, help="where to keep the findings")
    options = parser.parse_args()
    rows = [line.split("\t") for line in (HERE / "mutants.tsv").read_text().splitlines() if line[0] != "#"]
    needs = {Mutant.parse(name): need for name, need, _ in rows}
    with tempfile.TemporaryDirectory() as scratch:
        options.out = (options.out or Path(scratch)).resolve()
        options.out.mkdir(parents=True, exist_ok=True)
        gate_each(list(needs)[::3], options) if options.gate else hunt_batches(needs, options)


if __name__ == "__main__":
    main()
