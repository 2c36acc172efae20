"""Measures hunts and the gate on the mutants of mutants.tsv, against stock PyTorch.

A hunt has ten at once, and its seconds on one core, in rounds. After a round, each mutant replays the findings alone.
It is killed by those that fail with it. Such a finding covers it, unless the finding blames the function of another
mutant that fails too. A mutant with a finding of its own leaves the batch, so that it does not hide the others.
"""

from __future__ import annotations

import argparse
import collections
import dataclasses
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from mutation import Mutant

HERE = Path(__file__).resolve().parent
BATCH = 10
# The share of the time for each round. Most mutants die early, and then only make work for triage.
ROUNDS = (0.25, 0.25, 0.5)
WITNESS = """{text}
_, fn, calls = next(one for one in STRAIGHT_LINE + WITH_CONSTRUCTS if one.name == {name!r})
"""


Finding = dict[str, Any]


@dataclasses.dataclass
class Kill:
    seconds: int  # Of hunting, up to the end of its round.
    own: list[Finding] = dataclasses.field(default_factory=list)
    borrowed: list[Finding] = dataclasses.field(default_factory=list)  # These blame another mutant.

    @property
    def findings(self) -> list[Finding]:
        return self.own or self.borrowed[:1]


def python_with(mutants: list[Mutant], folder: Path) -> Path:
    names = " ".join(map(str, mutants))
    (folder / "sitecustomize.py").write_text(f"import mutation\nmutation.plant({names!r})\n")
    python = folder / "python"
    path = shlex.quote(f"{folder}:{HERE}")
    python.write_text(f'#!/bin/sh\nPYTHONPATH={path} exec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    return python


def result_of(command: list[str], mutants: list[Mutant], folder: Path) -> Any:
    target = [f"--target=torch:{mutants[0].backend}", f"--python={python_with(mutants, folder)}"]
    done = subprocess.run(["stridefuzz", *command, *target, "--json"], capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def findings_of(command: list[str], mutants: list[Mutant], folder: Path) -> list[Finding]:
    return list(result_of(command, mutants, folder)["findings"])


def search(command: str, seconds: int, seed: int, out: Path) -> list[str]:
    return [command, f"--time={seconds}", f"--seed={seed}", f"--out={out}", f"--baseline-python={sys.executable}"]


def hunt(batch: list[Mutant], seconds: int, flags: list[str], folder: Path) -> dict[Mutant, Kill]:
    killed: dict[Mutant, Kill] = {}
    spent = 0
    for seed, share in enumerate(ROUNDS, 1):
        alive = [mutant for mutant in batch if mutant not in killed or not killed[mutant].own]
        if not alive:
            break
        spent += round(seconds * share)
        command = search("fuzz", round(seconds * share), seed, folder / f"out{seed}") + flags
        found = {finding["case"]: finding for finding in findings_of(command, alive, folder)}
        print(f"Round {seed}: {len(found)} findings, with {len(alive)} mutants.", file=sys.stderr)
        failing_with = collections.defaultdict(list)
        for mutant in alive if found else []:
            for failure in findings_of(["replay", *found], [mutant], folder):
                failing_with[failure["case"]].append(mutant)
        for case, mutants in failing_with.items():
            blamed = [mutant for mutant in mutants if is_blamed(mutant, found[case])] or mutants
            for mutant in mutants:
                kill = killed.setdefault(mutant, Kill(spent))
                (kill.own if mutant in blamed else kill.borrowed).append(found[case])
    return killed


def file_of(mutant: Mutant) -> str:
    return mutant.module.replace(".", "/") + ".py"


def is_blamed(mutant: Mutant, finding: Finding) -> bool:
    return f".{finding['stage']}".endswith(f".{mutant.function} in {file_of(mutant)}")


def names_its_file(finding: Finding, mutant: Mutant) -> bool:
    return any(place["file"] == file_of(mutant) for place in finding["location"][:3])


def print_totals(killed: dict[Mutant, Kill]) -> None:
    covered = collections.Counter(finding["case"] for kill in killed.values() for finding in kill.findings)
    failing = collections.Counter(finding["case"] for kill in killed.values() for finding in kill.own + kill.borrowed)
    located = sum(any(names_its_file(finding, mutant) for finding in kill.findings) for mutant, kill in killed.items())
    print(f"\nKilled: {len(killed)}. With their file among the first three places: {located}.")
    print(f"Findings: {len(failing)}. That cover several mutants: {sum(count > 1 for count in covered.values())}.")
    print(f"Whose case fails with each of several alone: {sum(count > 1 for count in failing.values())}.")


def hunt_batches(needs: dict[Mutant, str], options: argparse.Namespace) -> None:
    # Neighbours in the list need the same, so they go to different batches.
    batches = []
    for backend in ("aot_eager", "inductor"):
        mutants = [mutant for mutant in needs if mutant.backend == backend]
        count = -(-len(mutants) // BATCH)
        batches += [mutants[first::count] for first in range(count)]
    print("| Batch | Mutant | Its witness | Killed within | Findings | That name its file |\n" + "| --- " * 6 + "|")
    killed: dict[Mutant, Kill] = {}
    for number in options.batches or range(1, len(batches) + 1):
        folder = options.out / f"batch{number}"
        folder.mkdir(parents=True, exist_ok=True)
        killed |= hunt(batches[number - 1], options.seconds, ["--unguided"] * options.unguided, folder)
        for mutant in batches[number - 1]:
            findings = killed[mutant].findings if mutant in killed else []
            located = sum(names_its_file(finding, mutant) for finding in findings)
            result = f"{killed[mutant].seconds} s" if findings else "survived"
            ids = " ".join(finding["id"] for finding in findings)
            print(f"| {number} | `{mutant}` | {needs[mutant]} | {result} | {ids} | {located} |", flush=True)
    print_totals(killed)


def gate_each(mutants: list[Mutant], options: argparse.Namespace) -> None:
    print("| Mutant | Stopped after | At fault |\n| --- | --- | --- |")
    for number, mutant in enumerate(mutants):
        begun = time.monotonic()
        findings = findings_of(search("gate", options.seconds, 1, options.out / f"gate{number}"), [mutant], options.out)
        result = f"{time.monotonic() - begun:.0f} s | {findings[0]['stage']}" if findings else "passed | "
        print(f"| `{mutant}` | {result} |", flush=True)


def locate_each(witnesses: dict[Mutant, str], out: Path) -> None:
    """Triages each mutant's witness, with no baseline and with the built-in bugs known."""
    print("| Mutant | Stage | The first three files | Has its own |\n| --- | --- | --- | --- |")
    located = hidden = 0
    for number, (mutant, witness) in enumerate(witnesses.items()):
        program = out / f"witness{number}.py"
        program.write_text(WITNESS.format(text=(HERE / "witnesses.py").read_text(), name=witness))
        command = ["triage", str(program), "--known=builtin", f"--out={out / f'locate{number}'}", "--time=300"]
        result = result_of(command, [mutant], out)
        outcome = "known" if result["known"] else "pending" if result["pending"] else "none"
        finding: Finding = next(iter(result["findings"]), {"stage": outcome, "location": []})
        files = ", ".join(Path(place["file"]).name for place in finding["location"][:3])
        print(f"| `{mutant}` | {finding['stage']} | {files} | {names_its_file(finding, mutant)} |", flush=True)
        located += names_its_file(finding, mutant)
        hidden += finding["stage"] == "known"
    print(f"\nOf {len(witnesses)}, {located} have their file among the first three places, and {hidden} pass as known.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=1200)
    parser.add_argument("batches", type=int, nargs="*")
    parser.add_argument("--unguided", action="store_true")
    parser.add_argument("--gate", action="store_true", help="gate every third mutant alone, for that many seconds")
    parser.add_argument("--locate", action="store_true", help="triage the witness of each mutant")
    parser.add_argument("--list", type=Path, default=HERE / "mutants.tsv", help="what choose.py has printed")
    parser.add_argument("--out", type=Path, help="where to keep the findings")
    options = parser.parse_args()
    rows = [line.split("\t") for line in options.list.read_text().splitlines() if line[0] != "#"]
    needs = {Mutant.parse(name): need for name, need, _ in rows}
    with tempfile.TemporaryDirectory() as scratch:
        options.out = (options.out or Path(scratch)).resolve()
        options.out.mkdir(parents=True, exist_ok=True)
        if options.locate:
            locate_each({Mutant.parse(name): witness for name, _, witness in rows}, options.out)
        elif options.gate:
            gate_each(list(needs)[::3], options)
        else:
            hunt_batches(needs, options)


if __name__ == "__main__":
    main()
