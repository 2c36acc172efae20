"""A compiler that is not torch.compile, and what it says of itself. docs/compilers.md has the convention.

An adapter turns an ExportedProgram into a function, and exported.py does the rest. Ours are the files adapter_NAME.py.
"""

from __future__ import annotations

import importlib
import importlib.util
import re
import shlex
import sys
from typing import Any, Callable, Mapping

import torch

from .._observe.errors import chain_of
from .._program.loading import load_named
from .._program.program import BadUsage, Program, guarded
from .compiler import Compiler, find_backend
from .exported import Compile, Exported, Unsupported

USERS = "python:"
STAGES_OF_EXPORT: dict[str, Compile] = {
    "torch.export": lambda program: program.module(),
    "the decompositions": lambda program: program.run_decompositions().module(),
}
# What torch.export declines on purpose, whichever compiler follows.
UNSUPPORTED_BY_EXPORT = (
    r"(Constant \S+ is mutated) in the forward method",
    r"local_scalar_dense/(item) NYI",
)
# Only torch.export itself may decline this. What follows must compile the program that it has accepted.
DATA_DEPENDENT_GUARD = r"(?:Could not guard on|Could not extract specialized integer from) (data-dependent expression)"


def find_adapter(name: str) -> Any:
    if not name.startswith(USERS):
        return importlib.import_module(f".adapter_{name}", __package__).Adapter()
    if ":" not in name[len(USERS) :]:
        raise BadUsage(f"name the adapter too: --target {name}:NAME")
    given = load_named(name[len(USERS) :], "adapter")
    adapter = guarded(name, given) if isinstance(given, type) else given
    if not callable(adapter):
        raise BadUsage(f"{name} is no function of an ExportedProgram, and no class whose instances are")
    return adapter


def _words(compiler: object, attribute: str) -> list[str] | None:
    value = getattr(compiler, attribute, None)
    if value is None or isinstance(value, str):
        return None if value is None else [value]
    return [str(word).replace("torch.", "").replace("aten.", "") for word in value]


def self_description(target: str) -> dict[str, Any]:
    """Of an adapter, or of a user's backend. oracle/targets/self_description.h reads it."""
    is_a_backend = target.startswith("torch:")
    compiler = find_backend(target[len("torch:") :]) if is_a_backend else find_adapter(target)
    said: dict[str, Any] = {key: _words(compiler, key) for key in ("promises", "declines", "operators")}
    said["builds_like"] = getattr(compiler, "builds_like", None)
    if not is_a_backend and not target.startswith(USERS):
        module: Any = sys.modules[type(compiler).__module__]
        said["source"] = module.__loader__.get_source(module.__name__)
    return {key: value for key, value in said.items() if value is not None}


class AdapterCompiler(Compiler):
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.name = options["adapter"]
        self.adapter = find_adapter(self.name)
        devices = _words(self.adapter, "devices")
        if devices is not None and options["device"].partition(":")[0] not in devices:
            raise BadUsage(f"{self.name} takes no --device {options['device']}: it runs on {' or '.join(devices)}")
        self.stages = {**STAGES_OF_EXPORT, **dict(getattr(self.adapter, "stages", ()))}
        self.last_stage = getattr(self.adapter, "last_stage", self.name.rpartition(":")[2])
        super().__init__(options, self.adapter)
        self._lacks: list[str] = []
        if options["hunting"] and hasattr(self.adapter, "take_shortcuts"):
            try:
                self.adapter.take_shortcuts()
            except (ImportError, AttributeError) as error:  # They use private interfaces.
                self._lacks.append(f"{self.name} cannot take its shortcuts ({error}), so a hunt is slower")

    def lacks(self) -> list[str]:
        return super().lacks() + self._lacks

    def prove(self) -> None:
        missing = [name for name in getattr(self.adapter, "needs", ()) if importlib.util.find_spec(name) is None]
        if missing:
            raise ImportError(f"install it with: {shlex.quote(sys.executable)} -m pip install {' '.join(missing)}")
        if not hasattr(getattr(getattr(torch, "export", None), "Dim", None), "AUTO"):
            raise ImportError(f"it needs PyTorch 2.6 or later, and this is {torch.__version__}")
        if hasattr(self.adapter, "builds_like"):
            self._stock_backend = self.adapter.builds_like
            super().prove()

    def versions(self) -> list[str]:
        metadata = importlib.import_module("importlib.metadata")
        needs = getattr(self.adapter, "needs", ())
        if not needs or not hasattr(metadata, "packages_distributions"):  # It came with Python 3.10.
            return []
        owners = metadata.packages_distributions()
        names = [owner for name in needs for owner in owners.get(name, [])[:1]]
        return [f"{name} {metadata.version(name)}" for name in names]

    def _unsupported_in(self, error: Exception, is_accepted: bool) -> str:
        own = getattr(self.adapter, "unsupported", ())
        patterns = [*([own] if isinstance(own, str) else own), *UNSUPPORTED_BY_EXPORT]
        if not is_accepted:
            patterns.append(DATA_DEPENDENT_GUARD)
        for cause in chain_of(error):
            for pattern in patterns:
                if match := re.search(pattern, f"{type(cause).__name__}: {cause}"):
                    return match[match.lastindex or 0].replace("::", ".")
        return ""

    def compile(self, program: Program) -> Callable[..., object]:
        compile_program: Any = self.backend
        is_dynamic = self.settings.keywords.get("dynamic", program.names.get("DYNAMIC", False)) is not False
        exported = Exported(program.fn, compile_program, _words(self.adapter, "promises") or (), is_dynamic)

        def compiled(*args: object, **keywords: object) -> object:
            try:
                result = exported(*args, **keywords)
            except Exception as error:
                if what := self._unsupported_in(error, exported.is_accepted):
                    raise Unsupported(what) from None
                raise
            self.graph_runs.count += 1
            return result

        return compiled
