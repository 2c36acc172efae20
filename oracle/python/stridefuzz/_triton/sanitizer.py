"""Runs one launch of a kernel, and reports what would make its result a matter of luck.

A race or a read of unwritten memory counts only if it is shown to matter: the launch is undone and run again, with its
blocks in other orders, or with other contents in that memory.
"""

from __future__ import annotations

import collections
import math
from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np

from .elements import Array
from .executor import Diverges, Execution, Program, finish
from .faults import RACE, UNWRITTEN, KernelError, KernelFault
from .memory import Access, Memory, Storage
from .ttir import Operation

MOST_LANES = 1 << 18  # Of the blocks that run at once.
MOST_GROUPS = 64  # Into which a grid is cut, to run them one after another.


class Conflict(NamedTuple):
    storage: Storage
    byte: int
    access: Access
    block: int
    write: Access
    writer: int


def _units_of(access: Access, unit: int) -> Iterator[Array]:
    return (access.cells * (access.width // unit) + part for part in range(access.width // unit))


def _conflict_in(storage: Storage) -> Conflict | None:
    """A byte that one block writes and another touches. Two atomics are in no conflict."""
    unit = min(access.width for access in storage.accesses)
    writes = [access for access in storage.accesses if access.verb != "loads"]
    # With the lowest and the highest writer of each unit, no third one needs to be known.
    for verb in {write.verb for write in writes}:
        for extreme, nobody in ((np.minimum, np.iinfo(np.int32).max), (np.maximum, -1)):
            writers = np.full(len(storage.bytes) // unit, nobody, np.int32)
            for write in (write for write in writes if write.verb == verb):
                for units in _units_of(write, unit):
                    extreme.at(writers, units, write.blocks)
            for access in (
                access for access in storage.accesses if "stores" in (verb, access.verb) or access.verb != verb
            ):
                for units in _units_of(access, unit):
                    lanes = np.flatnonzero((writers[units] != nobody) & (writers[units] != access.blocks))
                    if lanes.size:
                        byte, writer = int(units[lanes[0]]) * unit, int(writers[units[lanes[0]]])
                        write = next(w for w in writes if ((w.cells == byte // w.width) & (w.blocks == writer)).any())
                        return Conflict(storage, byte, access, int(access.blocks[lanes[0]]), write, writer)
    return None


class Launch:
    def __init__(
        self,
        program: Program,
        memory: Memory,
        grid: Sequence[int],
        arguments: Sequence[Array],
        place_of: Callable[[Operation], str],
    ) -> None:
        self.program = program
        self.memory = memory
        self._grid = grid
        self._arguments = arguments
        self._place_of = place_of
        self._blocks = np.arange(math.prod(grid), dtype=np.int32)

    def run(self, may_read_unwritten: bool) -> None:
        self._run([self._blocks])
        # Blocks that wait for each other share memory on purpose.
        if len(self._blocks) > 1 and not self.program.has_waits:
            written = (storage for storage in self.memory.storages if storage.is_written)
            if conflict := next(filter(None, map(_conflict_in, written)), None):
                self._check_other_orders(conflict)
        if self.memory.unwritten_reads and not may_read_unwritten:
            self._check_other_contents(*self.memory.unwritten_reads[0])

    def _changes_the_outcome(self, groups: Sequence[Array]) -> bool:
        before = self.memory.outcome()
        self.memory.roll_back()
        self._run(groups)
        return self.memory.differs(before, self.memory.outcome(), may_round=self.program.has_atomics)

    def _check_other_orders(self, conflict: Conflict) -> None:
        in_turn = np.array_split(self._blocks, min(len(self._blocks), MOST_GROUPS))
        writer_first = [self._blocks[self._blocks == conflict.writer], self._blocks[self._blocks != conflict.writer]]
        if any(map(self._changes_the_outcome, (writer_first, writer_first[::-1], in_turn, in_turn[::-1]))):
            raise KernelFault(
                RACE,
                f"block {conflict.block} {conflict.access.verb} byte {conflict.byte} of {conflict.storage.name} "
                f"at {self._place_of(conflict.access.operation)}, block {conflict.writer} {conflict.write.verb} it "
                f"at {self._place_of(conflict.write.operation)}, and the order of the blocks changes the result",
            )

    def _check_other_contents(self, storage: Storage, access: Access) -> None:
        self.memory.zeroes_unwritten = True
        if self._changes_the_outcome([self._blocks]):
            raise KernelFault(
                UNWRITTEN,
                f"it {access.verb} byte {access.cells[0] * access.width} of {storage.name} at "
                f"{self._place_of(access.operation)}, and what lies there changes the result",
            )

    def _run(self, groups: Sequence[Array]) -> None:
        if self.program.has_waits:
            self._run_by_turns()
            return
        at_once = max(MOST_LANES // self.program.largest_tensor, 1)
        waiting = [group[start : start + at_once] for group in groups for start in range(0, len(group), at_once)][::-1]
        while waiting:
            execution = Execution(self.program, self.memory, self._grid, waiting.pop())
            checkpoint = self.memory.checkpoint()
            try:
                finish(execution.start(self._arguments))
            except Diverges as divergence:
                self.memory.roll_back(checkpoint)
                waiting += [execution.blocks[divergence.ways == way] for way in np.unique(divergence.ways)]
            except KernelError as error:
                error.facts[0] += f", at {self._place_of(execution.operation)}"
                raise

    def _run_by_turns(self) -> None:
        """Each block runs until it has to wait."""
        executions = [Execution(self.program, self.memory, self._grid, block) for block in self._blocks[:, None]]
        waiting = collections.deque((execution, execution.start(self._arguments)) for execution in executions)
        while waiting:
            execution, steps = waiting.popleft()
            try:
                next(steps)
                waiting.append((execution, steps))
            except StopIteration:
                pass
            except KernelError as error:
                error.facts[0] += f", at {self._place_of(execution.operation)}"
                raise
