"""What a program does that its trace does not show, so that an import can say so."""

from __future__ import annotations

import contextlib
import sys
from types import FrameType
from typing import Any, Iterator

from .._observe.measure import version_of
from .._observe.state_observer import roots_of
from .._program.program import Arguments, Program, leaves_of, tensors_in
from .._program.state import State, is_array

NESTED_REGION = "a nested compile region"
# A part of a file's path, the function there if it matters, and what a case loses.
REGIONS = (
    ("torch/utils/checkpoint.py", "checkpoint", "a checkpointed region"),
    ("torch/autograd/function.py", "apply", "an autograd.Function, with its own backward"),
    ("torch/_higher_order_ops/invoke_subgraph.py", "", NESTED_REGION),
    ("torch/_higher_order_ops/", "", "a control-flow operator"),
    ("torch/_functorch/", "", "a function transform"),
    ("torch/amp/autocast_mode.py", "__enter__", "an autocast region"),
    ("torch/_dynamo/decorators.py", "graph_break", "a graph break"),
    ("torch/_dynamo/eval_frame.py", "compile_wrapper", "an inner torch.compile"),
)


@contextlib.contextmanager
def noting_regions(file: str, notes: list[str], keeps_nested_regions: bool) -> Iterator[None]:
    """Only what the program's own code calls counts, and not what PyTorch calls in turn."""

    def note(frame: FrameType, event: str, _: object) -> None:
        caller = frame.f_back
        while event == "call" and caller is not None and "/torch/" in caller.f_code.co_filename:
            if caller.f_code.co_name not in ("_fn", "decorate_context", "inner", "wrapper"):
                return
            caller = caller.f_back
        if event != "call" or caller is None or caller.f_code.co_filename != file:
            return
        for path, function, what in REGIONS:
            if path in frame.f_code.co_filename and function in ("", frame.f_code.co_name):
                if keeps_nested_regions and what == NESTED_REGION:
                    return
                text = f"line {caller.f_lineno}: {what} is left out, and only its operators are kept"
                notes.extend([] if any(n.startswith(f"line {caller.f_lineno}: a") for n in notes) else [text])
                return

    earlier = sys.getprofile()
    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(earlier)


def _listed(paths: list[str]) -> str:
    return ", ".join(paths[:3]) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


class SideEffects:
    """Compares the state before a call with that after it."""

    def __init__(self, program: Program, args: Arguments, lifted: list[str]) -> None:
        self._roots = roots_of(program, args)
        self._before = State().add(self._roots)
        self._lifted = lifted
        arguments = {id(tensor) for tensor in tensors_in(args) + [self._before.tensors[path] for path in lifted]}
        self._others = {p: t for p, t in self._before.tensors.items() if id(t) not in arguments and not is_array(t)}
        self._versions = {path: version_of(tensor) for path, tensor in self._others.items()}
        self._numbers = [name for name, value in program.named(args) if type(value) in (int, float, bool)]

    def unseen(self, returned: Any) -> list[str]:
        """The paths of what the call writes or returns, and its case does not."""
        before, after = self._before, State().add(self._roots)
        changed = [
            path for path in {**before.values, **after.values} if before.values.get(path) != after.values.get(path)
        ]
        changed += [path for path, tensor in before.tensors.items() if after.tensors.get(path, tensor) is not tensor]
        changed += [path for path, tensor in self._others.items() if version_of(tensor) != self._versions[path]]
        results = State().add([("its result", returned)])
        plain = {id(tensor) for leaf in leaves_of(returned) for tensor in tensors_in(leaf)}
        inside = [*results.iterators, *(path for path, tensor in results.tensors.items() if id(tensor) not in plain)]
        return [path for path in changed if path not in self._lifted] + inside

    def notes(self, unseen: list[str]) -> Iterator[str]:
        if changed := [path for path in unseen if not path.startswith("its result")]:
            yield f"the side effect on {_listed(changed)} is left out"
        if self._others:
            yield f"the state {_listed(list(self._others))} is no longer compared"
        if self._numbers:
            yield f"the argument {_listed(self._numbers)} is fixed at its value in the traced call"
        if len(changed) < len(unseen):
            yield "results inside an object or an iterator are left out"
