"""How a script and the command line name the backend that a program has chosen."""

from __future__ import annotations

import os
import sys
from typing import Any, NamedTuple

from .._program.state import is_foundation_file
from .._torch_internals import DYNAMO, WATCHING

PLAIN = (bool, int, float, str)
OURS = ("compile_threads", "fx_graph_cache", "fx_graph_remote_cache")


class Backend(NamedTuple):
    compile: Any  # It takes a graph and inputs.
    function: Any  # What torch.compile takes.
    options: dict[str, object]  # Of Inductor.
    name: str  # "" if the function has none that another process could find.
    file: str = ""  # That has it under that name, unless it is PyTorch's own.

    @property
    def target(self) -> str:
        return f"torch:{self.file + ':' if self.file else ''}{self.name}" if self.name else ""

    def in_a_script(self) -> tuple[list[str], str]:
        """Statements, and then the keywords for torch.compile."""
        if self.name and not self.file:
            return [], f'backend="{self.name}"' + f", options={self.options}" * bool(self.options)
        if not self.name:
            return [
                'backend = "inductor"  # Yours has no name that this script could import: put it here.'
            ], "backend=backend"
        folder = os.path.dirname(self.file)
        return [
            f"import runpy, sys; sys.path.append({folder!r})"
        ], f"backend=runpy.run_path({self.file!r})[{self.name!r}]"


def _changed_settings() -> dict[str, object]:
    config = WATCHING.place_of("inductor_settings")[0]
    usual = {key: entry.default for key, entry in WATCHING.inductor_settings.items() if key not in OURS}
    now = {key: getattr(config, key) for key, default in usual.items() if isinstance(default, PLAIN)}
    return {key: value for key, value in now.items() if value != usual[key] and isinstance(value, PLAIN)}


def _global_name_of(function: Any) -> tuple[str, str]:
    """That of a module comes before that of the script, which would run again."""
    for _, module in sorted(sys.modules.items(), key=lambda entry: entry[0] == "__main__"):
        names = getattr(module, "__dict__", {})
        file = names.get("__file__") or ""
        if file.endswith(".py") and not is_foundation_file(file):
            for name, value in list(names.items()):
                if value is function:
                    return name, os.path.abspath(file)
    return "", ""


def backend_behind(compile_graph: Any) -> Backend:
    """Of what Dynamo calls, as it compiles."""
    wrapper = compile_graph
    while hasattr(wrapper, "_torchdynamo_orig_backend") or hasattr(wrapper, "_torchdynamo_orig_callable"):
        wrapper = getattr(wrapper, "_torchdynamo_orig_backend", None) or wrapper._torchdynamo_orig_callable
    name, function = getattr(wrapper, "compiler_name", ""), getattr(wrapper, "compiler_fn", wrapper)
    if name == "inductor" and function is wrapper:
        own = {key: value for key, value in wrapper.config.items() if isinstance(value, PLAIN)}
        return Backend(wrapper, name, {**_changed_settings(), **own}, name)
    is_registered = name in DYNAMO.list_backends(exclude_tags=()) and DYNAMO.lookup_backend(name) is function
    if is_registered and getattr(function, "__module__", "").startswith("torch."):
        return Backend(wrapper, name, {}, name)
    return Backend(wrapper, function, {}, "?")


def named(backend: Backend) -> Backend:
    """It looks through all modules, so only once the name is needed."""
    if backend.name != "?":
        return backend
    name, file = _global_name_of(backend.function)
    return backend._replace(name=name, file=file)
