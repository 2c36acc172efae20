"""Turns a Python program into the text of a case. The harness checks it against the original."""

from __future__ import annotations

import inspect
import re
from typing import Any

from torch import Tensor

from .case_text import CannotKeep
from .import_arguments import CallImporter
from .omissions import SideEffects, noting_regions
from .program import Arguments, Program, invoke, leaves_of, results_in, tensors_in
from .state import is_wrapper
from .trace import Recorder

# Names that the importer's own variables, or the format, have taken.
TAKEN = re.compile(
    r"(v|w|out)\d+|fn|call|after|dynamic|no_grad|preserve_version|min|max|complex|inf|nan|cpu|strided"
    r"|bool|u?int\d+|b?float\d+|complex\d+|.*_format|channels_last.*"
)


def _parameter_names(program: Program, args: Arguments) -> list[str]:
    try:
        names = list(inspect.signature(program.fn).parameters)
    except (TypeError, ValueError):
        names = []
    usable = len(names) == len(args) and all(name.isascii() and not TAKEN.fullmatch(name) for name in names)
    if usable and all(isinstance(arg, Tensor) for arg in args):
        return names
    return [f"a{i}" for i in range(len(tensors_in(args)))]


def _results(recorder: Recorder, returned: object) -> list[Any]:
    return [recorder.result(leaf) for leaf in leaves_of(returned) if isinstance(leaf, (Tensor, int, float))]


def _trace(program: Program, args: Arguments) -> dict[str, Any]:
    names = _parameter_names(program, args)
    inputs = list(zip(names, tensors_in(args)))
    recorder = Recorder(program.file, "v", inputs)
    effects = SideEffects(program, args)
    with recorder.recording(), noting_regions(program.file, recorder.caveats):
        returned = invoke(program.fn, args)
    recorder.caveats += effects.notes(returned)
    if program.dynamic is None:
        recorder.caveats.append("DYNAMIC = None is left out, so its sizes are static")
    recorder.caveats += [f"{name} is left out" for name in ("FULLGRAPH", "CALL_CONTEXT") if program.names.get(name)]
    traced = {
        "fn": recorder.block.text(f"fn({', '.join(names)}):", _results(recorder, returned)),
        "after": "",
        "caveats": recorder.caveats,
        "ambiguous": recorder.has_repeated_parameter,
    }
    if program.has_after:
        parameters = inputs + [(f"out{i}", output) for i, output in enumerate(results_in(returned))]
        later = Recorder(program.file, "w", parameters)
        with later.recording():
            extras = program.after(args, returned)
        traced["after"] = later.block.text(f"after({', '.join(n for n, _ in parameters)}):", _results(later, extras))
        recorder.caveats += later.caveats
    return traced


def import_program(program: Program) -> dict[str, Any]:
    """Gives a candidate for each call, since sizes and aliasing can change what Python does."""
    try:
        calls = ""
        replaced_history = False
        for args in program.calls():
            if any(is_wrapper(tensor) or tensor.is_inference() for tensor in tensors_in(args)):
                raise CannotKeep("an argument that is a wrapper subclass or an inference tensor")
            importer = CallImporter()
            calls += "\n" + importer.block.text("call:", [importer.name(tensor) for tensor in tensors_in(args)])
            replaced_history |= importer.replaced_history
        traces = [_trace(program, args) for args in program.calls()]
    except CannotKeep as error:
        return {"cannot_keep": f"{program.where(error)}: a case cannot keep {error}"}
    except Exception as error:
        return {
            "cannot_keep": f"{program.where(error)}: tracing it raises {type(error).__name__}: {error}",
            "raised": True,
        }

    # Where one object came in twice, the trace cannot tell which parameter a line used.
    traces.sort(key=lambda trace: trace["ambiguous"])
    head = "stridefuzz case 1\n" + ("dynamic\n" if program.dynamic else "")
    candidates = [{"text": f"{head}\n{t['fn']}{calls}\n{t['after']}", "caveats": t["caveats"]} for t in traces]
    return {"candidates": candidates, "replaced_history": replaced_history}
