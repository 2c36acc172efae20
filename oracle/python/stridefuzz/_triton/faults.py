"""What stops a simulated kernel. Importing this needs neither Triton nor NumPy."""

from __future__ import annotations

OUT_OF_BOUNDS = "an access out of bounds"
MISALIGNED = "a false promise of alignment"
UNWRITTEN = "a read of unwritten memory"
UNWRITTEN_RESULT = "a result that is left unwritten"
RACE = "a race between blocks"
UNINFERRED = "a write that PyTorch does not infer"


class Unsupported(Exception):
    """A limit of the simulation, and no fault of the compiler."""


class KernelError(RuntimeError):
    """What a GPU would report too, such as a failed assertion. Each layer on the way out adds what it knows."""

    def __init__(self, *facts: str) -> None:
        super().__init__()
        self.facts = list(facts)
        self.source = ""

    def __str__(self) -> str:
        return f"{'; '.join(self.facts)}\n{self.source}".strip()


class KernelFault(KernelError):
    """What a GPU would mostly let pass in silence."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kernel_fault = kind
