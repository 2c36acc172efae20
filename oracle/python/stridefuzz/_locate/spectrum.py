"""Ranks PyTorch's functions by the lines and branches in which a failing program differs from passing neighbours.

It is only a hint: within the right stage, the file is mostly among the first three, and the function half the time.
It needs Python 3.12.
"""

from __future__ import annotations

import collections
import sys
from types import CodeType
from typing import Any, Callable, Iterable, Sequence, Tuple

from .._observe.places import TORCH, Place, place_in

IS_POSSIBLE = hasattr(sys, "monitoring")
Point = Tuple[str, str, str]  # A file, a function, and a line or a branch in it.
# What these do depends on what was compiled before, or only keeps books.
NOISE = ("cache", "logging", "debug", "metrics", "utils.py", "descriptors.py", "schemas.py", "codegen.py")


def reached_by(run: Callable[[], object], folders: Sequence[str]) -> list[Point]:
    """Below those folders of torch/."""
    paths = tuple(TORCH + folder for folder in folders)
    monitoring: Any = vars(sys)["monitoring"]
    tool, events = monitoring.PROFILER_ID, monitoring.events
    reached: set[tuple[CodeType, tuple[int, ...]]] = set()
    entered: list[CodeType] = []
    arms: dict[tuple[CodeType, int], set[int]] = collections.defaultdict(set)

    def enter(code: CodeType, _: int) -> object:
        name = code.co_filename.rpartition("/")[2]
        if code.co_filename.startswith(paths) and (name == "functional_utils.py" or not any(n in name for n in NOISE)):
            entered.append(code)
            monitoring.set_local_events(tool, code, events.LINE | events.BRANCH)
        return monitoring.DISABLE

    def line(code: CodeType, number: int) -> object:
        reached.add((code, (number,)))
        return monitoring.DISABLE

    def branch(code: CodeType, source: int, target: int) -> object:
        reached.add((code, (source, target)))
        arms[code, source].add(target)
        return monitoring.DISABLE if len(arms[code, source]) > 1 else None  # It would silence both arms.

    monitoring.use_tool_id(tool, "stridefuzz spectrum")
    try:
        for event, callback in ((events.PY_START, enter), (events.LINE, line), (events.BRANCH, branch)):
            monitoring.register_callback(tool, event, callback)
        monitoring.restart_events()
        monitoring.set_events(tool, events.PY_START)
        run()
    finally:
        monitoring.set_events(tool, 0)
        for code in entered:
            monitoring.set_local_events(tool, code, 0)
        monitoring.free_tool_id(tool)
    return [(*place_in(code), f"{code.co_firstlineno} {point}") for code, point in reached]


def suspects(failing: Iterable[Point], passing: Iterable[Iterable[Point]]) -> list[Place]:
    """The best function of each file, the best file first. A neighbour that differs in little says the most."""
    reached = set(map(tuple, failing))
    functions: dict[Place, float] = collections.defaultdict(float)
    files: dict[str, float] = collections.defaultdict(float)
    for neighbour in passing:
        differences = reached ^ set(map(tuple, neighbour))  # A branch that is wrongly not taken shows on their side.
        for file, function, _ in differences:
            functions[Place(file, function)] += len(differences) ** -1.5
            files[file] += len(differences) ** -1.5
    best: dict[str, Place] = {}
    for place in sorted(functions, key=lambda one: (-files[one.file], -functions[one], one)):
        best.setdefault(place.file, place)
    return list(best.values())
