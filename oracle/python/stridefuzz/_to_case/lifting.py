"""Lifts a program's state into its case: each tensor of it that `fn` uses becomes a parameter."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .._observe.observe import Observer
from .._observe.state_observer import roots_of
from .._program.program import Arguments, Program, results_in, tensors_in
from .._program.really_eager import really_eager
from .._program.state import State, is_array


def state_of(program: Program, args: Arguments) -> State:
    return State().add(roots_of(program, args))


@really_eager()
def state_in_use(program: Program) -> list[str]:
    """The paths of the tensors, other than arguments, that every call has and that some call uses."""
    touched: dict[int, Tensor] = {}

    class Touches(TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            touched.update((id(tensor), tensor) for tensor in tensors_in([args, kwargs]))
            return func(*args, **(kwargs or {}))

    used: set[str] = set()
    always: list[str] | None = None
    with contextlib.suppress(Exception):  # The import itself says what is wrong.
        for args in program.calls() if program.caller is None else []:
            arguments = {id(tensor) for tensor in tensors_in(args)}
            tensors = state_of(program, args).tensors
            found = {p: t for p, t in tensors.items() if id(t) not in arguments and not is_array(t)}
            always = [path for path in (found if always is None else always) if path in found]
            with Touches():
                program.call(program.fn, args)
            used.update(path for path, tensor in found.items() if id(tensor) in touched)
    return [path for path in always or [] if path in used]


def passing_of(state: State, path: str) -> str:
    tensor = state.tensors[path]
    if isinstance(tensor, torch.nn.Parameter) and tensor._base is None:
        return "parameter"
    modules = [value for _, value in state.objects.values() if isinstance(value, torch.nn.Module)]
    if any(buffer is tensor for module in modules for buffer in module._buffers.values()):
        return "buffer"
    if not path.isidentifier():
        return "item" if path.endswith("]") else "attribute"
    return "global" if any(name == path for _, name in state.globals.values()) else "closure"


def rebound(program: Program, args: Arguments, before: dict[str, Tensor]) -> dict[str, Tensor]:
    """The paths that have another tensor after the call."""
    after = state_of(program, args).tensors if before else {}
    return {path: after[path] for path, tensor in before.items() if after.get(path, tensor) is not tensor}


class LiftingObserver(Observer):
    """Sees the program as its case has it: the state is among the inputs, and what is rebound among the outputs."""

    def __init__(self, program: Program, paths: list[str]) -> None:
        super().__init__(program, program.fn)
        self._paths = paths
        self._before: dict[str, Tensor] = {}

    def find_inputs(self, args: Arguments) -> list[Tensor]:
        tensors = state_of(self.program, args).tensors if self._paths else {}
        self._before = {path: tensors[path] for path in self._paths}
        return super().find_inputs((args, self._before))

    def find_outputs(self, args: Arguments, arguments: list[Tensor], returned: object) -> list[Tensor]:
        return super().find_outputs(args, arguments, (results_in(returned), rebound(self.program, args, self._before)))


@really_eager()
def run_as_its_case(program: Program, paths: list[str]) -> dict[str, object]:
    try:
        return {"eager": LiftingObserver(program, paths).run()}
    except Exception as error:  # The program's own errors are in the observations.
        return {"cannot_keep": f"{program.file}: a case cannot keep its tensors: {error}"}
