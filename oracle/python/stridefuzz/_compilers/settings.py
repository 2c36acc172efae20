"""How torch.compile is set up: as the user says, and independent of their caches and of earlier programs."""

from __future__ import annotations

import ast
import contextlib
import difflib
import importlib
import operator
import tempfile
from typing import Any, Iterator
from unittest import mock

import torch

from .._program.program import BadUsage

CONFIGS = {name: f"torch._{name}.config" for name in ("inductor", "dynamo", "functorch")}
OUT_OF_REACH = 1_000_000
# Each is set only in the releases that have it.
CAPTURING = {"dynamo": {"capture_scalar_outputs": True, "capture_dynamic_output_shape_ops": True}}
# On a GPU these are on by default, and round far more than the bounds allow.
COARSE_ARITHMETIC = (
    ("cudnn", "allow_tf32"),
    ("cuda.matmul", "allow_tf32"),
    ("cuda.matmul", "allow_fp16_reduced_precision_reduction"),
    ("cuda.matmul", "allow_bf16_reduced_precision_reduction"),
)
CACHING = {"functorch": {"enable_autograd_cache": True}, "inductor": {"fx_graph_cache": True}}
DRAWING_AS_EAGER = {"inductor": {"fallback_random": True}}
PINNED: dict[str, dict[str, Any]] = {
    "dynamo": {
        "suppress_errors": False,
        "disable": False,
        "cache_size_limit": OUT_OF_REACH,
        "accumulated_cache_size_limit": OUT_OF_REACH,
        "recompile_limit": OUT_OF_REACH,
        "accumulated_recompile_limit": OUT_OF_REACH,
        "automatic_dynamic_local_pgo": False,
        "automatic_dynamic_remote_pgo": False,
        "caching_precompile": False,
    },
    "functorch": {"enable_autograd_cache": False, "enable_remote_autograd_cache": False},
    "inductor": {"fx_graph_cache": False, "fx_graph_remote_cache": False},
}


def _literal(text: str) -> object:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (SyntaxError, ValueError):
        return text


def _names_in(config: Any) -> list[str]:
    return list(getattr(config, "_config", vars(config)))


def owner_of(config: str, key: str) -> tuple[Any, str] | None:
    """The object that has the setting, and its name there. A key may have dots, as `cpp.threads` has."""
    owner: Any = importlib.import_module(CONFIGS[config])
    *groups, name = key.split(".")
    for group in groups:
        owner = getattr(owner, group, None)
    return (owner, name) if hasattr(owner, name) else None


class Settings:
    def __init__(self, backend: str, mode: str, options: list[str]) -> None:
        self.keywords: dict[str, Any] = {}  # Of torch.compile.
        self.draws = False
        self.has_private_caches = False
        self._configs: dict[str, dict[str, Any]] = {config: {} for config in CONFIGS}
        self._replaced: dict[tuple[str, str], Any] = {}
        for option in ([f"mode={mode}"] if mode else []) + options:
            key, _, value = option.partition("=")
            self._take(key.strip(), _literal(value.strip()))
        modes: dict[str, object] = getattr(importlib.import_module("torch._inductor"), "list_mode_options", dict)()
        if modes and self.keywords.get("mode", "default") not in modes:
            raise BadUsage(f"torch.compile has no mode '{self.keywords['mode']}'; it has {', '.join(modes)}")
        if backend in ("eager", "aot_eager", "inductor_passes"):  # They are tried for blame, and take none.
            self.keywords.pop("mode", None)
        if backend in ("eager", "aot_eager", "inductor_passes", "inductor"):
            self.keywords.pop("options", None)

    def _take(self, key: str, value: object) -> None:
        if key.startswith("backend."):
            self.keywords.setdefault("options", {})[key.partition(".")[2]] = value
            return
        if key in ("dynamic", "fullgraph", "mode"):
            self.keywords[key] = value
            return
        for config, module in CONFIGS.items():
            prefix = next((p for p in (f"{module}.", f"{config}.") if key.startswith(p)), "")
            if owner_of(config, key[len(prefix) :]) is not None:
                self._configs[config][key[len(prefix) :]] = value
                return
        known = [name for module in CONFIGS.values() for name in _names_in(importlib.import_module(module))]
        nearest = difflib.get_close_matches(key, [*known, "dynamic", "fullgraph"], 1, 0)[0]
        raise BadUsage(f"PyTorch has no setting '{key}'; the nearest is '{nearest}'")

    def _set(self, configs: dict[str, dict[str, Any]]) -> None:
        for config, values in configs.items():
            for key, value in values.items():
                found = owner_of(config, key)
                if found is not None and getattr(*found) != value:
                    self._replaced.setdefault((config, key), getattr(*found))
                    setattr(*found, value)

    def apply(self, for_a_case: bool = False) -> None:
        """Before each program, since a program or a backend may have changed them as it loaded.

        A user's program keeps torch.compile's defaults. A case is to reach the compiler whole.
        """
        for configs in (CAPTURING if for_a_case else {}, DRAWING_AS_EAGER if self.draws else {}, self._configs, PINNED):
            self._set(configs)
        self._set(CACHING if self.has_private_caches else {})
        fake_mode = torch._subclasses.fake_tensor.FakeTensorMode
        if hasattr(fake_mode, "cache_clear"):
            fake_mode.cache_clear()

    def undo(self) -> None:
        for (config, key), value in list(self._replaced.items()):
            self._set({config: {key: value}})


def compute_in_full_precision() -> None:
    """For a case, whose bounds come from the CPU. A program's tolerance is measured as the program runs."""
    for owner, name in COARSE_ARITHMETIC:
        setattr(operator.attrgetter(owner)(torch.backends), name, False)


@contextlib.contextmanager
def private_graph_caches(settings: Settings, is_wanted: bool) -> Iterator[None]:
    """Users have these caches on, and one call of a program can leave a wrong graph in them for the next."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError, AttributeError):
            if is_wanted:
                folder = stack.enter_context(tempfile.TemporaryDirectory())
                for module, cache in (
                    ("torch._inductor.codecache", "FxGraphCache"),
                    ("torch._functorch._aot_autograd.autograd_cache", "AOTAutogradCache"),
                ):
                    owner = getattr(importlib.import_module(module), cache)
                    place = staticmethod(lambda cache=cache: f"{folder}/{cache}")
                    stack.enter_context(mock.patch.object(owner, "_get_tmp_dir", place))
                for config, [key] in CACHING.items():
                    entry = importlib.import_module(CONFIGS[config])._config[key]
                    stack.enter_context(mock.patch.object(entry, "env_value_force", True))  # It outranks the setting.
                stack.enter_context(mock.patch.object(settings, "has_private_caches", True))
        yield


class GraphRuns:
    """Counts the runs of what backends have returned. Dynamo's own counters know only of compilations."""

    def __init__(self) -> None:
        self.count = 0
        output_graph = importlib.import_module("torch._dynamo.output_graph").OutputGraph
        call_backend = output_graph.call_user_compiler

        def call_user_compiler(*args: object, **kwargs: object) -> object:
            compiled = call_backend(*args, **kwargs)

            def counted(*inputs: object) -> object:
                self.count += 1
                return compiled(*inputs)

            return counted

        self._patch = mock.patch.object(output_graph, "call_user_compiler", call_user_compiler)
        self._patch.start()

    def stop(self) -> None:
        self._patch.stop()
