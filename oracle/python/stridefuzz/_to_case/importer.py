"""Turns a Python program into the text of a case. The harness checks it against the original."""

from __future__ import annotations

import contextlib
import inspect
import re
from typing import Any

import torch
from torch import Tensor

from .._observe.measure import is_strided
from .._program.program import Arguments, Program, leaves_of, results_in, tensors_in
from .._program.really_eager import really_eager
from .._program.state import State, is_wrapper
from .case_text import CannotKeep
from .import_arguments import CallImporter
from .lifting import passing_of, rebound, state_of
from .omissions import SideEffects, noting_regions
from .regions import Regions
from .trace import Recorder

LEFT_OUT = ("FULLGRAPH", "CALLER")
# Names that the importer's own variables, or the format, have taken.
TAKEN = re.compile(
    r"(v|w|out|helper)\d+|fn|call|after|dynamic|with|return|no_grad|preserve_version|min|max|complex|inf|nan|cpu|strided"
    r"|bool|u?int\d+|b?float\d+|complex\d+|.*_format|channels_last.*"
)


def _parameter_names(program: Program, args: Arguments) -> list[str]:
    try:
        names = list(inspect.signature(program.caller or program.fn).parameters)[1 if program.caller else 0 :]
    except (TypeError, ValueError):
        names = []
    usable = len(names) == len(args) and all(name.isascii() and not TAKEN.fullmatch(name) for name in names)
    if usable and all(isinstance(arg, Tensor) for arg in args):
        return names
    return [f"a{i}" for i in range(len(tensors_in(args)))]


def _results(recorder: Recorder, returned: object) -> list[Any]:
    return [recorder.result(leaf) for leaf in leaves_of(returned) if isinstance(leaf, (Tensor, int, float))]


def _state_names(paths: list[str], taken: list[str]) -> list[str]:
    names: list[str] = []
    for path in paths:
        name = re.sub(r"[^A-Za-z0-9]+", "_", path).strip("_")[-60:]
        is_usable = name.isidentifier() and not TAKEN.fullmatch(name) and name not in taken + names
        names.append(name if is_usable else f"state{len(names)}_{name}")
    return names


def _setting_for(program: Program, calls: int) -> str:
    """What follows `under`, if one setting stands for the context of every call."""
    settings = set()
    for call in range(calls):
        with program.context(call):
            settings.add(
                "inference_mode" if torch.is_inference_mode_enabled() else "" if torch.is_grad_enabled() else "no_grad"
            )
    return settings.pop() if len(settings) == 1 else ""


def _trace(
    program: Program, args: Arguments, state: State, paths: list[str], with_helpers: bool, inlines_operators: bool
) -> dict[str, Any]:
    names = _parameter_names(program, args)
    held = {path: state.tensors[path] for path in paths}
    state_names = dict(zip(paths, _state_names(paths, names)))
    inputs = [*zip(names, tensors_in(args)), *((state_names[path], held[path]) for path in paths)]
    parameters = names + [f"{state_names[path]} @{passing_of(state, path)}" for path in paths]
    recorder = Recorder(program.file, "v", inputs)
    effects = SideEffects(program, args, paths)
    regions = Regions(recorder)
    recorder.inline = regions.custom_operator if inlines_operators else None
    standing_in = regions.standing_in(program.names) if with_helpers else contextlib.nullcontext()
    with standing_in, recorder.recording(), noting_regions(program.file, recorder.caveats, with_helpers):
        returned = program.call(program.fn, args)
    unseen = effects.unseen(returned)
    recorder.caveats += effects.notes(unseen)
    recorder.caveats += [f"{name} is left out" for name in LEFT_OUT if program.names.get(name)]
    results = _results(recorder, returned)
    replaced = rebound(program, args, held)
    results += [recorder.rebind(state_names[path], tensor) for path, tensor in replaced.items()]
    traced = {
        "fn": regions.definitions() + recorder.block.text(f"fn({', '.join(parameters)}):", results),
        "after": "",
        "caveats": recorder.caveats,
        "unseen": unseen,
        "ambiguous": recorder.has_repeated_parameter,
    }
    if program.has_after:
        handles = inputs + [(f"out{i}", output) for i, output in enumerate(results_in((returned, replaced)))]
        later = Recorder(program.file, "w", handles)
        with later.recording():
            extras = program.after(args, returned)
        traced["after"] = later.block.text(f"after({', '.join(n for n, _ in handles)}):", _results(later, extras))
        recorder.caveats += later.caveats
    return traced


@really_eager()
def import_program(
    program: Program, paths: list[str], with_helpers: bool, inlines_operators: bool = False
) -> dict[str, Any]:
    """Gives a candidate for each call, since sizes and aliasing can change what Python does.

    `paths` are those of the state to lift. Each call's block has it as the calls before have left it.
    """
    try:
        calls = ""
        replaced_history = False
        traces = []
        layouts = set()
        for args in program.calls():
            state = state_of(program, args) if paths else State()
            tensors = tensors_in(args) + [state.tensors[path] for path in paths]
            if any(is_wrapper(tensor) or tensor.is_inference() for tensor in tensors):
                raise CannotKeep("an argument that is a wrapper subclass or an inference tensor")
            if not all(map(is_strided, tensors)):
                raise CannotKeep("an argument that is not a plain strided tensor")
            layouts.add(tuple((tensor.shape, tensor.stride()) for tensor in tensors))
            importer = CallImporter()
            calls += "\n" + importer.block.text("call:", [importer.name(tensor) for tensor in tensors])
            replaced_history |= importer.replaced_history
            traces.append(_trace(program, args, state, paths, with_helpers, inlines_operators))
        setting = _setting_for(program, len(traces))
    except CannotKeep as error:
        return {"cannot_keep": f"{program.where(error)}: a case cannot keep {error}"}
    except Exception as error:
        return {
            "cannot_keep": f"{program.where(error)}: tracing it raises {type(error).__name__}: {error}",
            "raised": True,
        }

    # Where one object came in twice, the trace cannot tell which parameter a line used.
    traces.sort(key=lambda trace: trace["ambiguous"])
    automatic = "dynamic auto\n" if len(layouts) > 1 else ""
    head = "stridefuzz case 2\n" + {True: "dynamic\n", None: automatic, False: ""}[program.dynamic]
    head += f"under {setting}\n" if setting else ""
    lost = ["CALL_CONTEXT is left out"] if program.names.get("CALL_CONTEXT") and not setting else []
    head += "warm_cache\n" if program.warms_the_cache else ""
    candidates = [
        {"text": f"{head}\n{t['fn']}{calls}\n{t['after']}", "caveats": t["caveats"] + lost, "unseen": t["unseen"]}
        for t in traces
    ]
    return {"candidates": candidates, "replaced_history": replaced_history}
