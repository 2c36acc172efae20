"""Stands in for Inductor's autotuner. Any of its configurations could be the fastest, so each launch runs them all.

The result of one is kept. If another's differs by more than rounding, or it has a fault, only eager can tell which is
right, and the whole program has to be run again with that choice.
"""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Callable, ContextManager
from unittest import mock

from .faults import KernelError

NOT_TUNED_BY_DESCENT = ("TEMPLATE", "USER_AUTOTUNE", "FIXED")
BLOCKS_ON_AN_AXIS = 4  # So that small tensors have blocks that can race, and loops that turn.
BLOCKS_OF_A_SPLIT_SCAN = 128  # Its workspace is sized for a number of blocks.


def _with_small_blocks(tuner: Any) -> Any:
    """A configuration that coordinate descent can reach, by Inductor's own rule for how far it may go."""
    config = copy.deepcopy(tuner.configs[0])
    config.is_from_descent = True
    if tuner.heuristic_type.name in NOT_TUNED_BY_DESCENT:
        return config
    blocks = BLOCKS_OF_A_SPLIT_SCAN if tuner.heuristic_type.name == "SPLIT_SCAN" else BLOCKS_ON_AN_AXIS
    descent, sizes = tuner.coordesc_tuner, config.kwargs
    for prefix, size in (tuner.size_hints or {}).items():
        field = f"{prefix.upper()}BLOCK"
        while field in sizes and field in descent.tunable_fields and sizes[field] > max(size // blocks, 1):
            if descent.value_too_small(field, sizes[field] // 2):
                break
            sizes[field] //= 2
    return config


def _description_of(config: Any) -> str:
    text = "with " + ", ".join(f"{name}={value}" for name, value in config.kwargs.items())
    caveat = ", which only coordinate descent chooses; it was not confirmed at a real size with stock blocks"
    return text + caveat * hasattr(config, "is_from_descent")


class Tuning:
    def __init__(self) -> None:
        self.choice = 0  # Of the configuration whose result is kept.
        self.other_choices: set[int] = set()  # Those that would have gone otherwise.
        self.operators: dict[str, str] = {}  # By the kernel's name.
        self.may_read_unwritten = False  # The program has asked for memory that nothing has written.

    def begin(self) -> None:
        """Before each program."""
        self.other_choices, self.operators, self.may_read_unwritten = set(), {}, False

    def choosing(self, choice: int) -> ContextManager[object]:
        return mock.patch.object(self, "choice", choice)

    def precompile(self, original: Callable[..., object], tuner: Any, *args: object, **keywords: object) -> object:
        if tuner.configs and not tuner.compile_results:
            distinct: dict[str, Any] = {}  # The number of warps changes nothing in the IR.
            for config in [*tuner.configs, _with_small_blocks(tuner)]:
                distinct.setdefault(str(sorted(config.kwargs.items())), config)
            tuner.has_rivals = len(tuner.configs) > 1
            tuner.configs = list(distinct.values())
        return original(tuner, *args, **keywords)

    def run(self, _: object, tuner: Any, *args: object, benchmark_run: bool = False, **keywords: object) -> None:
        if not tuner.launchers:
            tuner.precompile()
        if vars(tuner).pop("has_rivals", False):  # As after the first launch's benchmarks.
            tuner.reset_to_zero_args(*args)

        def launch(choice: int) -> Any:
            kernel = tuner.compile_results[choice].kernel
            kernel.is_inductors, kernel.may_read_unwritten = True, self.may_read_unwritten
            try:
                tuner.launchers[choice](*args, **keywords)
            except KernelError as error:
                operators = self.operators.get(kernel.name)
                error.facts += [f"for {operators}"] if operators else []
                error.facts += [_description_of(tuner.launchers[choice].config)]
                raise
            return kernel.memory.outcome() if len(tuner.launchers) > 1 else {}

        chosen = self.choice if self.choice < len(tuner.launchers) else 0
        outcomes: dict[int, Any] = {choice: None for choice in range(len(tuner.launchers)) if choice != chosen}
        for choice in outcomes:
            with contextlib.suppress(KernelError):
                outcomes[choice] = launch(choice)
            tuner.compile_results[choice].kernel.memory.roll_back()
        kept = launch(chosen)
        memory = tuner.compile_results[chosen].kernel.memory
        self.other_choices |= {
            choice for choice, other in outcomes.items() if other is None or memory.differs(kept, other, may_round=True)
        }
        memory.forget()
