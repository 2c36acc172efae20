"""Runs Triton's IR for a group of blocks at once, for as long as they all take the same way."""

from __future__ import annotations

import math
import re
from typing import Any, Callable, Dict, Generator, List, Sequence

import numpy as np

from .elements import ATOMICS, Array, look_up
from .faults import MISALIGNED, KernelError, KernelFault, Unsupported
from .memory import Memory
from .pure import expanded, function_of
from .ttir import VALUE, Module, Operation, Region, symbol_in

Values = Dict[str, Array]
Steps = Generator[None, None, List[Array]]  # It pauses in each turn of a `while`, so that blocks can wait for others.

TRUE = np.ones(1, bool)
ZERO = np.zeros(1, np.int32)
ENDS = ("scf.yield", "scf.condition", "tt.return", "tt.reduce.return", "tt.scan.return")
BRANCHES = ("cf.br", "cf.cond_br")
# Nothing within a block runs out of order, so a barrier has nothing to do.
WITHOUT_EFFECT = ("gpu.barrier", "ttg.barrier", "ttg.local_barrier", "tt.print", "tt.func", "module")


class Diverges(Exception):
    def __init__(self, ways: Array) -> None:
        self.ways = ways  # For each block.


class Program:
    """A module whose instructions are all known."""

    def __init__(self, text: str) -> None:
        self.module = Module(text)
        operations = list(self.module.top.nested())
        for operation in operations:
            operation.function = function_of(operation)
            known = (*EFFECTS, *CONTROL, *ENDS, *BRANCHES, *WITHOUT_EFFECT)
            if operation.function is None and operation.name not in known:
                raise Unsupported(f"the simulated GPU lacks the instruction {operation.name}")
            if operation.function is not None and len(operation.types[-1].shape if operation.types else ()) < 2:
                operation.divisor = int(operation.attribute(r"tt\.divisibility") or 0)
        self.has_atomics = any(operation.name.startswith("tt.atomic") for operation in operations)
        self.has_waits = any(
            inner.name.startswith("tt.atomic") or inner.attribute("isVolatile") == "true"
            for operation in operations
            if operation.name == "scf.while"
            for inner in operation.nested()
        )
        self.largest_tensor = max(math.prod(kind.shape) for operation in operations for kind in operation.types or ())


def finish(steps: Steps) -> list[Array]:
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return list(stop.value)


class Execution:
    def __init__(self, program: Program, memory: Memory, grid: Sequence[int], blocks: Array) -> None:
        self.program = program
        self.memory = memory
        self.grid = grid
        self.blocks = blocks  # Their numbers, in which x changes fastest.
        self.operation = program.module.entry  # The latest that can fail.

    def start(self, arguments: Sequence[Array]) -> Steps:
        entry = self.program.module.entry
        return self._run(entry.regions[0], (), dict(zip(entry.operands, arguments)))

    def _run(self, region: Region, given: Sequence[Array], values: Values) -> Steps:
        parameters, operations = next(iter(region.values()))
        while True:
            values.update(zip(parameters, given))
            for operation in operations:
                if operation.function is not None:
                    values[operation.results[0]] = operation.function(*[values[name] for name in operation.operands])
                    if operation.divisor:
                        self._hold_to_its_promise(operation, values[operation.results[0]])
                elif operation.name in ENDS:
                    return [values[name] for name in operation.operands]
                elif operation.name in BRANCHES:
                    takes_second = operation.name == "cf.cond_br" and not _uniform(values[operation.operands[0]])
                    label, passed = re.findall(r"(\^\w+)(\([^:]*)?", operation.text)[takes_second]
                    (parameters, operations), given = region[label], [values[name] for name in VALUE.findall(passed)]
                    break
                elif operation.name in CONTROL:
                    values.update(zip(operation.results, (yield from CONTROL[operation.name](self, operation, values))))
                elif operation.name in EFFECTS:
                    self.operation = operation
                    values.update(zip(operation.results, EFFECTS[operation.name](self, operation, values)))
            else:
                return []

    def _hold_to_its_promise(self, operation: Operation, value: Array) -> None:
        """Of a vector, it is about the start of each run of consecutive values, so the first is one."""
        if ((value[0] if value.ndim == 2 else value) % operation.divisor).any():
            self.operation = operation
            raise KernelFault(MISALIGNED, f"a value is no multiple of {operation.divisor}")

    def _for(self, operation: Operation, values: Values) -> Steps:
        index, *bounds = operation.operands[:4]
        start, stop, step = (values[name] for name in bounds)
        carried = [values[name] for name in operation.operands[5::2]]
        for turn in range(_uniform(np.maximum(-((start.astype(np.int64) - stop) // step), 0))):
            values[index] = start + turn * step
            values.update(zip(operation.operands[4::2], carried))
            carried = yield from self._run(operation.regions[0], (), values)
        return carried

    def _while(self, operation: Operation, values: Values) -> Steps:
        carried = [values[name] for name in operation.operands[1::2]]
        while True:
            values.update(zip(operation.operands[::2], carried))
            goes_on, *carried = yield from self._run(operation.regions[0], (), values)
            if not _uniform(goes_on):
                return carried
            carried = yield from self._run(operation.regions[1], carried, values)
            yield

    def _if(self, operation: Operation, values: Values) -> Steps:
        taken = operation.regions[not _uniform(values[operation.operands[0]]) :]
        return (yield from self._run(taken[0], (), values)) if taken else []

    def _call(self, operation: Operation, values: Values) -> Steps:
        callee = self.program.module.functions[symbol_in(operation)]
        arguments = {parameter: values[name] for parameter, name in zip(callee.operands, operation.operands)}
        return (yield from self._run(callee.regions[0], (), arguments))

    def _load(self, operation: Operation, values: Values) -> list[Array]:
        pointers, *more = (values[name] for name in operation.operands)
        mask, other = more + [TRUE, ZERO][len(more) :]
        return [self.memory.load(operation, self.blocks, pointers, mask, other)]

    def _store(self, operation: Operation, values: Values) -> list[Array]:
        pointers, stored, mask = [*(values[name] for name in operation.operands), TRUE][:3]
        self.memory.store(operation, self.blocks, pointers, mask, stored)
        return []

    def _atomic(self, operation: Operation, values: Values) -> list[Array]:
        pointers, operand, mask = [*(values[name] for name in operation.operands), TRUE][:3]
        function = look_up(ATOMICS, operation.first_word, "the atomic")
        pointers = expanded(pointers, operation.types[0])  # Each lane has an effect of its own.
        return [self.memory.update(operation, function, self.blocks, pointers, mask, operand)]

    def _compare_and_swap(self, operation: Operation, values: Values) -> list[Array]:
        def swap(old: Array, expected: Array, new: Array) -> Array:
            return np.where(old.view(f"i{old.itemsize}") == expected.view(f"i{old.itemsize}"), new, old)

        pointers, *operands = (values[name] for name in operation.operands)
        pointers = expanded(pointers, operation.types[0])
        return [self.memory.update(operation, swap, self.blocks, pointers, TRUE, *operands)]

    def _program_id(self, operation: Operation, _: Values) -> list[Array]:
        axis = "xyz".index(operation.text.split()[0])
        if operation.name == "tt.get_num_programs":
            return [np.array([self.grid[axis]], np.int32)]
        return [(self.blocks // math.prod(self.grid[:axis]) % self.grid[axis]).astype(np.int32)]

    def _split(self, operation: Operation, values: Values) -> list[Array]:
        pairs = expanded(values[operation.operands[0]], operation.types[0])
        return [pairs[..., 0, :], pairs[..., 1, :]]

    def _along_the_axis(self, operation: Operation, values: Values) -> list[Array]:
        operands = [expanded(values[name], operation.types[0], len(self.blocks)) for name in operation.operands]
        return [np.moveaxis(x, int(operation.attribute("axis")), 0) for x in operands]

    def _combine(self, operation: Operation, values: Values, left: list[Array], right: list[Array]) -> list[Array]:
        results = finish(self._run(operation.regions[0], [*left, *right], values))
        return [x if x.shape == left[0].shape else np.broadcast_to(x, left[0].shape) for x in results]

    def _reduce(self, operation: Operation, values: Values) -> list[Array]:
        """By halves, as within a warp."""
        xs = self._along_the_axis(operation, values)
        while half := len(xs[0]) // 2:
            xs = self._combine(operation, values, [x[:half] for x in xs], [x[half:] for x in xs])
        return [x[0] for x in xs]

    def _scan(self, operation: Operation, values: Values) -> list[Array]:
        direction = -1 if operation.attribute("reverse") == "true" else 1
        xs = [x[::direction] for x in self._along_the_axis(operation, values)]
        for reach in (1 << power for power in range(len(xs[0]).bit_length() - 1)):
            tails = self._combine(operation, values, [x[:-reach] for x in xs], [x[reach:] for x in xs])
            xs = [np.concatenate([x[:reach], tail]) for x, tail in zip(xs, tails)]
        return [np.moveaxis(x[::direction], 0, int(operation.attribute("axis"))) for x in xs]

    def _assert(self, operation: Operation, values: Values) -> list[Array]:
        if not values[operation.operands[0]].all():
            raise KernelError("device-side assert triggered: " + "".join(re.findall(r'"(.*)"', operation.text)))
        return []

    def _assume(self, operation: Operation, values: Values) -> list[Array]:
        if not values[operation.operands[0]].all():
            raise KernelError("what the kernel assumes is false")
        return []


def _uniform(x: Array) -> int:
    if x.ndim > 1:
        raise Unsupported("the simulated GPU lacks branches within a reduction or a scan")
    if len(x) > 1 and (x != x[0]).any():
        raise Diverges(x)
    return int(x[0])


CONTROL: dict[str, Callable[[Execution, Operation, Values], Steps]] = {
    "scf.for": Execution._for,
    "scf.while": Execution._while,
    "scf.if": Execution._if,
    "tt.call": Execution._call,
}
EFFECTS: dict[str, Callable[[Execution, Operation, Values], list[Any]]] = {
    "tt.load": Execution._load,
    "tt.store": Execution._store,
    "tt.atomic_rmw": Execution._atomic,
    "tt.atomic_cas": Execution._compare_and_swap,
    "tt.get_program_id": Execution._program_id,
    "tt.get_num_programs": Execution._program_id,
    "tt.split": Execution._split,
    "tt.reduce": Execution._reduce,
    "tt.scan": Execution._scan,
    "tt.assert": Execution._assert,
    "llvm.intr.assume": Execution._assume,
}
