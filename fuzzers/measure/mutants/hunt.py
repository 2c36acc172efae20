"""Measures hunts and the gate on the mutants of mutants.tsv, against stock PyTorch.

A hunt has those of one area at once, and its seconds on one core, in rounds. After a round, each mutant replays the
failures alone, whether they are findings or still pending. It is killed by one that stock PyTorch does not have, and
then leaves the batch, so that it does not hide the others.
"""

from __future__ import annotations

import argparse
import ast
import collections
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from mutation import AREA_OF, AREAS, Mutant

HERE = Path(__file__).resolve().parent
# The share of the time for each round. Most mutants die early, and then only make work for triage.
ROUNDS = (0.25, 0.25, 0.5)
FIRST_FEW = 16  # Of the failures. One of those kills most mutants, and the rest is then saved.
MOST_WITH_ONE_MESSAGE = 2
NOT_FOR_A_WITNESS = r"@among|witness\(|guarded\(|from (__future__|witnesses)"
WITNESS = """
_, fn, _calls, _change, _ = next(one for one in WITNESSES if one.name == {name!r})
_made = _calls()


def calls():
    return [(call, args) for call, args in enumerate(_made)]


def CALLER(fn, call, args):
    if call > 0:
        _change(*_made[call - 1])
    return fn(*args)
"""

Finding = dict[str, Any]


def python_with(mutants: list[Mutant], folder: Path) -> Path:
    names = " ".join(map(str, mutants))
    (folder / "sitecustomize.py").write_text(f"import mutation\nmutation.plant({names!r})\n")
    python = folder / "python"
    path = shlex.quote(f"{folder}:{HERE}:{os.environ.get('PYTHONPATH', '')}".rstrip(":"))
    python.write_text(f'#!/bin/sh\nPYTHONPATH={path} exec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    return python


def result_of(command: list[str], mutants: list[Mutant], folder: Path) -> Any:
    target = [f"--target={mutants[0].target}", f"--python={python_with(mutants, folder)}"]
    done = subprocess.run(["stridefuzz", *command, *target, "--json"], capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def search(command: str, seconds: int, seed: int, out: Path) -> list[str]:
    return [command, f"--time={seconds}", f"--seed={seed}", f"--out={out}", f"--baseline-python={sys.executable}"]


def failures_in(out: Path, result: Any) -> list[str]:
    """The files of the findings, and of the programs that wait for triage."""
    files = [finding["case"] for finding in result["findings"]]
    errors: collections.Counter[str] = collections.Counter()
    for pending in sorted(out.glob("pending/*/*-*.json"), reverse=True):
        failure = json.loads(pending.read_text())
        errors[failure["gist"]] += failure["kind"] == "error"
        if errors[failure["gist"]] > MOST_WITH_ONE_MESSAGE:
            continue
        file = out / (pending.stem + (".py" if "python" in failure else ".case"))
        file.write_text(failure["python"]["original"] if "python" in failure else failure["original"])
        files.append(str(file))
    return files


def is_killed(mutant: Mutant, files: list[str], folder: Path) -> bool:
    replay = ["replay", f"--baseline-python={sys.executable}"]
    chunks = [files[:FIRST_FEW], files[FIRST_FEW:]]
    return any(result_of(replay + chunk, [mutant], folder)["failed"] for chunk in chunks if chunk)


def hunt(batch: list[Mutant], seconds: int, flags: list[str], folder: Path) -> dict[Mutant, int]:
    """For each that is killed, the seconds of hunting up to the end of its round."""
    killed: dict[Mutant, int] = {}
    spent = 0
    for seed, share in enumerate(ROUNDS, 1):
        alive = [mutant for mutant in batch if mutant not in killed]
        if not alive:
            break
        spent += round(seconds * share)
        out = folder / f"out{seed}"
        result = result_of(search("fuzz", round(seconds * share), seed, out) + flags, alive, folder)
        files = failures_in(out, result)
        print(f"Round {seed}: {len(files)} failures in {result['cases']} cases.", file=sys.stderr, flush=True)
        killed |= {mutant: spent for mutant in alive if is_killed(mutant, files, folder)}
    return killed


def names_its_file(finding: Finding, mutant: Mutant) -> bool:
    return any(place["file"] == mutant.module.replace(".", "/") + ".py" for place in finding["location"][:3])


def hunt_areas(mutants: list[Mutant], options: argparse.Namespace) -> None:
    print("| Area | Mutant | Killed within |\n| --- | --- | --- |")
    totals = []
    for area in options.areas or AREAS:
        batch = [mutant for mutant in mutants if AREA_OF[mutant.module] == area]
        (options.out / area).mkdir(parents=True, exist_ok=True)
        killed = hunt(batch, options.seconds, ["--unguided"] * options.unguided, options.out / area)
        for mutant in batch:
            print(f"| {area} | `{mutant}` | {f'{killed[mutant]} s' if mutant in killed else 'survived'} |", flush=True)
        totals.append(f"{len(killed)} of {len(batch)} in {area}")
    print(f"\nKilled: {', '.join(totals)}.")


def gate_each(mutants: list[Mutant], options: argparse.Namespace) -> None:
    print("| Mutant | Stopped after | At fault |\n| --- | --- | --- |")
    for number, mutant in enumerate(mutants):
        begun = time.monotonic()
        command = search("gate", options.seconds, 1, options.out / f"gate{number}")
        findings = result_of(command, [mutant], options.out)["findings"]
        result = f"{time.monotonic() - begun:.0f} s | {findings[0]['stage']}" if findings else "passed | "
        print(f"| `{mutant}` | {result} |", flush=True)


def text_of_witness(mutant: Mutant, witness: str) -> str:
    """In one file, and without the other witnesses, which would only give the reducer work."""
    names = ("common", AREAS[AREA_OF[mutant.module]].witnesses)
    text = "".join((HERE / "witnesses" / f"{name}.py").read_text() for name in names)
    own = re.compile(rf"\A\w+\('{witness.split('/')[0]}'|^def {witness.split('/')[0]}\(", re.MULTILINE)
    parts = [ast.unparse(node) for node in ast.parse(text).body]
    parts = [part for part in parts if own.search(part) or not re.match(NOT_FOR_A_WITNESS, part)]
    for part in reversed(parts[:]):
        defined = re.match(r"(?:def|class) (\w+)", part)
        if defined and not any(re.search(rf"\b{defined[1]}\b", other) for other in parts if other != part):
            parts.remove(part)
    return "\n".join(parts) + WITNESS.format(name=witness)


def locate_each(witnesses: dict[Mutant, str], out: Path) -> None:
    """Triages each mutant's witness, with no baseline and with the built-in bugs known."""
    print("| Mutant | Stage | The first three files | Has its own |\n| --- | --- | --- | --- |")
    located = hidden = 0
    for number, (mutant, witness) in enumerate(witnesses.items()):
        program = out / f"witness{number}.py"
        program.write_text(text_of_witness(mutant, witness))
        command = ["triage", str(program), "--known=builtin", f"--out={out / f'locate{number}'}", "--time=300"]
        result = result_of(command, [mutant], out)
        if not result["cases"]:
            raise RuntimeError(f"{program} cannot be checked")
        outcome = "known" if result["known"] else "pending" if result["pending"] else "none"
        finding: Finding = next(iter(result["findings"]), {"stage": outcome, "location": []})
        files = ", ".join(Path(place["file"]).name for place in finding["location"][:3])
        print(f"| `{mutant}` | {finding['stage']} | {files} | {names_its_file(finding, mutant)} |", flush=True)
        located += names_its_file(finding, mutant)
        hidden += finding["stage"] == "known"
    print(f"\nOf {len(witnesses)}, {located} have their file among the first three places, and {hidden} pass as known.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=600)
    parser.add_argument("areas", nargs="*", help=f"some of {', '.join(AREAS)}")
    parser.add_argument("--unguided", action="store_true")
    parser.add_argument("--gate", action="store_true", help="gate every fourth mutant alone, for that many seconds")
    parser.add_argument("--locate", action="store_true", help="triage the witness of each mutant")
    parser.add_argument("--list", type=Path, default=HERE / "mutants.tsv", help="what choose.py has printed")
    parser.add_argument("--out", type=Path, help="where to keep the findings")
    options = parser.parse_args()
    rows = [line.split("\t") for line in options.list.read_text().splitlines() if line[0] != "#"]
    witnesses = {Mutant.parse(name): witness for name, witness in rows}
    with tempfile.TemporaryDirectory() as scratch:
        options.out = (options.out or Path(scratch)).resolve()
        options.out.mkdir(parents=True, exist_ok=True)
        if options.locate:
            locate_each(witnesses, options.out)
        elif options.gate:
            gate_each(list(witnesses)[::4], options)
        else:
            hunt_areas(list(witnesses), options)


if __name__ == "__main__":
    main()
