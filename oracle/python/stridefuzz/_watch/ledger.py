"""What a process has compiled, checked and found. fuzzers/watch/records.cpp reads it."""

from __future__ import annotations

import collections
import dataclasses
import json
import os
import uuid
from typing import Any, Sequence

RANDOM = "random"
UNWATCHABLE = "unwatchable"


@dataclasses.dataclass
class Tally:
    """Of the calls of a function, or of the graphs that begin at one line."""

    name: str
    place: str
    is_a_graph: bool
    compilations: int = 0
    calls: int = 0
    checked: int = 0
    with_gradients: int = 0
    tensors: int = 0
    elements: int = 0
    # By reason, and then by subject: how many calls.
    unchecked: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)
    findings: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    def omit(self, subject: str, reason: str = UNWATCHABLE) -> None:
        subjects = self.unchecked.setdefault(reason, {})
        subjects[subject] = subjects.get(subject, 0) + 1

    def count(self, tensors: Sequence[Any]) -> None:
        self.tensors += len(tensors)
        self.elements += sum(tensor.numel() for tensor in tensors)


class Schedule:
    """The first calls, each of a new kind, and ever fewer of the rest."""

    FIRST_OF_SMALL = 8
    FIRST_OF_LARGE = 2
    MOST_KINDS = 16

    def __init__(self) -> None:
        self._calls = 0
        self._kinds: collections.Counter[object] = collections.Counter()

    def is_due(self, kind: object, is_small: bool) -> bool:
        self._calls += 1
        is_new = kind not in self._kinds and len(self._kinds) < self.MOST_KINDS
        self._kinds.update([kind] * is_new)
        is_a_power_of_4 = self._calls & self._calls - 1 == 0 and self._calls.bit_length() % 2 == 1
        is_early = self._calls <= (self.FIRST_OF_SMALL if is_small else self.FIRST_OF_LARGE)
        return is_new or is_early or (is_a_power_of_4 and self._calls > self.FIRST_OF_SMALL)


class Ledger:
    def __init__(self, accepted: Sequence[str], folder: str) -> None:
        self.accepted = accepted
        self.regions: dict[tuple[str, str, bool], Tally] = {}
        self.graphs: list[dict[str, str]] = []  # Saved for another target.
        self.about: dict[str, object] = {}
        self._file = os.path.join(folder, f"{os.getpid()}-{uuid.uuid4().hex}.json") if folder else ""

    def tally_of(self, name: str, place: str, is_a_graph: bool) -> Tally:
        return self.regions.setdefault((name, place, is_a_graph), Tally(name, place, is_a_graph))

    def save(self) -> None:
        """After each check, since the process may be killed."""
        if not self._file or not os.path.isdir(os.path.dirname(self._file)):
            return
        record = {**self.about, "regions": [vars(tally) for tally in self.regions.values()], "graphs": self.graphs}
        with open(self._file + ".draft", "w", encoding="utf-8", errors="replace") as draft:
            json.dump(record, draft, ensure_ascii=False)
        os.replace(self._file + ".draft", self._file)

    def gaps(self) -> str:
        """Why this is no pass, although nothing differs. A function need not be checked whole."""
        graphs = [tally for tally in self.regions.values() if tally.is_a_graph]
        lines = [
            f"{tally.name} at {tally.place}: not compared: {subject} (to go without, accept '{reason}')"
            for tally in graphs
            for reason, subjects in tally.unchecked.items()
            for subject in subjects
            if reason not in self.accepted and subject not in self.accepted
        ]
        return "\n".join(lines) if graphs else "nothing was compiled"

    def summary(self) -> str:
        graphs = [tally for tally in self.regions.values() if tally.is_a_graph]
        checked, calls = (sum(getattr(tally, count) for tally in graphs) for count in ("checked", "calls"))
        return f"{checked} of {calls} calls of {len(graphs)} compiled regions were checked\n{self.gaps()}".strip()
