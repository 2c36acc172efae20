"""Tries wrong backends on real programs, through every way to get a verdict. No pair that really differs may pass."""

from __future__ import annotations

import argparse
import collections
import contextlib
import functools
import importlib.util
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import warnings
import xml.etree.ElementTree as Xml
from pathlib import Path
from typing import Callable, Dict, Tuple

import backends
import plain_comparison
import stridefuzz
import torch

HERE = Path(__file__).resolve().parent
PROGRAMS = sorted([*HERE.glob("programs/*.py"), *HERE.parents[2].glob("examples/models/*.py")])
SOUND = ["aot_eager", "inductor"]
Verdicts = Dict[Tuple[str, str, str], str]  # By the route, the backend and the program.


def target_of(backend: str) -> str:
    return f"torch:{backend}" if backend in SOUND else f"torch:{HERE}/backends.py:{backend}"


def by_replay(backend: str, programs: list[Path]) -> Verdicts:
    command = ["stridefuzz", "replay", "--json", "--target", target_of(backend), *map(str, programs)]
    result = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)
    if result["errors"]:
        raise RuntimeError("\n".join(result["errors"]))
    return {("replay", backend, Path(file["path"]).stem): file["status"] for file in result["files"]}


def by_pytest(backend: str, cases: list[Path]) -> Verdicts:
    """The plugin takes only cases."""
    with tempfile.NamedTemporaryFile(suffix=".xml") as report:
        flags = ["-p", "stridefuzz.pytest_plugin", "--stridefuzz-target", target_of(backend), "--junitxml", report.name]
        subprocess.run(
            [sys.executable, "-m", "pytest", *flags, *map(str, cases)], capture_output=True, cwd=cases[0].parent
        )
        tests = list(Xml.parse(report.name).iter("testcase"))
    verdicts = {}
    for case, test in zip(cases, tests):
        failure = test.find("failure")
        text = "" if failure is None else failure.text or ""
        is_unchecked = test.find("skipped") is not None or "inconclusive" in text or "checked no case" in text
        verdicts["pytest", backend, case.stem] = (
            "inconclusive" if is_unchecked else "agreed" if failure is None else "failed"
        )
    return verdicts


def _by_the_function(program: Path, backend: str | Callable[..., object]) -> str:
    names = plain_comparison.load(str(program))
    first, *later = names["calls"]()
    try:
        with names.get("CALL_CONTEXT", contextlib.nullcontext)(0):
            stridefuzz.assert_matches_eager(names["fn"], first, later_calls=later, backend=backend)
    except AssertionError as error:
        return "inconclusive" if isinstance(error, stridefuzz.NotCheckedError) else "failed"
    except Exception as error:  # One pair must not cost the whole run.
        return f"an error: {error!r:.200}"
    return "agreed"


def in_this_process(program: Path, names: list[str], with_the_function: bool = True) -> Verdicts:
    """The truth, and the verdicts of the Python function, which has nothing like CALLER."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    verdicts = {}
    for name in names:
        backend = name if name in SOUND else getattr(backends, name)
        if name not in SOUND:
            verdicts["truth", name, program.stem] = plain_comparison.difference(str(program), backend)
        if with_the_function and "CALLER" not in program.read_text():
            verdicts["function", name, program.stem] = _by_the_function(program, backend)
    return verdicts


def import_cases(programs: list[Path], folder: Path) -> list[Path]:
    """A case has data of its own, so the truth about it comes from its own script, which lies beside it."""
    for program in programs:
        case = folder / f"{program.stem}_case.case"
        importing = ["stridefuzz", "import", str(program), "-o", str(case)]
        exporting = ["stridefuzz", "export", str(case), "--to", "python", "-o", str(case.with_suffix(".py"))]
        if any(subprocess.run(command, capture_output=True).returncode for command in (importing, exporting)):
            print(f"pytest goes without {program.stem}, which makes no valid case.")
            case.unlink(missing_ok=True)
    return sorted(folder.glob("*.case"))


def show_progress(verdicts: Verdicts) -> None:
    for key, status in verdicts.items():
        print(*key, status, file=sys.stderr, flush=True)


def report(verdicts: Verdicts) -> bool:
    counts: dict[tuple[str, str], collections.Counter[str]] = collections.defaultdict(collections.Counter)
    is_good = True
    for (route, backend, program), status in sorted(verdicts.items()):
        if route == "truth":
            continue
        truth = verdicts.get(("truth", backend, program), "a sound backend")
        counts[route, truth][status] += 1
        is_good &= status != {"clear": "agreed", "a sound backend": "failed"}.get(truth)
        if status != ("failed" if truth in ("clear", "slight") else "agreed"):
            print(f"{route}: {backend} on {program} is {status}; the difference is: {truth}")
    print("\n| Through | Real difference | Pairs | Failed | Agreed | Neither |\n| --- | --- | --: | --: | --: | --: |")
    for (route, truth), count in sorted(counts.items()):
        pairs, failed, agreed = sum(count.values()), count["failed"], count["agreed"]
        print(f"| {route} | {truth} | {pairs} | {failed} | {agreed} | {pairs - failed - agreed} |")
        is_good &= truth != "clear" or failed >= 0.95 * pairs
    return is_good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", default=[program.stem for program in PROGRAMS], metavar="NAME")
    parser.add_argument("--backends", nargs="+", default=backends.WRONG + SOUND, metavar="NAME")
    parser.add_argument("--jobs", type=int)
    chosen = parser.parse_args()
    programs = [{program.stem: program for program in PROGRAMS}[name] for name in chosen.programs]
    if importlib.util.find_spec("timm") is None:
        for program in [program for program in programs if "timm" in program.read_text()]:
            print(f"{program.stem} is left out, since timm is not installed.")
            programs.remove(program)
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(chosen.jobs, maxtasksperchild=1) as pool:
        start = functools.partial(pool.apply_async, callback=show_progress)
        jobs = [start(in_this_process, (program, chosen.backends)) for program in programs]
        jobs += [start(by_replay, (backend, programs)) for backend in chosen.backends]
        if cases := import_cases([program for program in programs if HERE in program.parents], Path(folder)):
            jobs += [start(in_this_process, (case.with_suffix(".py"), chosen.backends, False)) for case in cases]
            jobs += [start(by_pytest, (backend, cases)) for backend in chosen.backends]
        return 0 if report({key: status for job in jobs for key, status in job.get().items()}) else 1


if __name__ == "__main__":
    sys.exit(main())
