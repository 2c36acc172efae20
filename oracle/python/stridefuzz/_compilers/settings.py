"""How torch.compile is set up: as the user says, and independent of their caches and of earlier programs."""

from __future__ import annotations

import ast
import contextlib
import difflib
import operator
import tempfile
from typing import Any, Callable, Iterator, Mapping

import torch

from .._program.program import BadUsage
from .._torch_internals import (
    CACHING,
    CAPTURING,
    CONFIGS,
    DRAWING_AS_EAGER,
    DYNAMO,
    FAKE_TENSOR_CACHE,
    GRAPH_CACHES,
    MODES,
    PINNED,
    PINNED_BY_FORMER_NAMES,
    find_setting,
    names_of_settings,
)

# On a GPU these are on by default, and round far more than the bounds allow.
COARSE_ARITHMETIC = (
    ("cudnn", "allow_tf32"),
    ("cuda.matmul", "allow_tf32"),
    ("cuda.matmul", "allow_fp16_reduced_precision_reduction"),
    ("cuda.matmul", "allow_bf16_reduced_precision_reduction"),
)


def _literal(text: str) -> object:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (SyntaxError, ValueError):
        return text


class Settings:
    def __init__(self, backend: str, mode: str, options: list[str]) -> None:
        for interface in (PINNED, CAPTURING, DRAWING_AS_EAGER, FAKE_TENSOR_CACHE):
            if interface.has_gone():
                interface.require()
        self.keywords: dict[str, Any] = {}  # Of torch.compile.
        self.draws = False
        self.wants_graph_caches = False
        self._configs: dict[str, dict[str, Any]] = {config: {} for config in CONFIGS}
        self._replaced: dict[tuple[str, str], Any] = {}
        for option in ([f"mode={mode}"] if mode else []) + options:
            key, _, value = option.partition("=")
            self._take(key.strip(), _literal(value.strip()))
        modes: dict[str, object] = MODES.options() if MODES.is_present() else {}
        if modes and self.keywords.get("mode", "default") not in modes:
            raise BadUsage(f"torch.compile has no mode '{self.keywords['mode']}'; it has {', '.join(modes)}")
        if backend in ("eager", "aot_eager", "inductor_passes"):  # They are tried for blame, and take none.
            self.keywords.pop("mode", None)
        if backend in ("eager", "aot_eager", "inductor_passes", "inductor", "triton"):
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
            if find_setting(config, key[len(prefix) :]) is not None:
                self._configs[config][key[len(prefix) :]] = value
                return
        nearest = difflib.get_close_matches(key, [*names_of_settings(), "dynamic", "fullgraph"], 1, 0)[0]
        raise BadUsage(f"PyTorch has no setting '{key}'; the nearest is '{nearest}'")

    def _set(self, configs: Mapping[str, Mapping[str, object]]) -> None:
        """Each is set only in the releases that have it."""
        for config, values in configs.items():
            for key, value in values.items():
                found = find_setting(config, key)
                if found is not None and getattr(*found) != value:
                    self._replaced.setdefault((config, key), getattr(*found))
                    setattr(*found, value)

    def apply(self, for_a_case: bool = False) -> None:
        """Before each program, since a program or a backend may have changed them as it loaded.

        A user's program keeps torch.compile's defaults. A case is to reach the compiler whole.
        """
        self._set(CAPTURING.configs if for_a_case else {})
        self._set(DRAWING_AS_EAGER.configs if self.draws else {})
        for configs in (self._configs, PINNED_BY_FORMER_NAMES, PINNED.configs):
            self._set(configs)
        self._set(CACHING.configs if self.wants_graph_caches and GRAPH_CACHES.is_present() else {})
        if FAKE_TENSOR_CACHE.is_present():
            FAKE_TENSOR_CACHE.clear()

    def undo(self) -> None:
        for (config, key), value in list(self._replaced.items()):
            self._set({config: {key: value}})


def compute_in_full_precision() -> None:
    """For a case, whose bounds come from the CPU. A program's tolerance is measured as the program runs."""
    for owner, name in COARSE_ARITHMETIC:
        setattr(operator.attrgetter(owner)(torch.backends), name, False)


@contextlib.contextmanager
def private_graph_caches(settings: Settings, is_wanted: bool) -> Iterator[None]:
    """Users have these caches on, and one call of a program can leave a wrong graph in them for the next.

    Where they are out of reach they stay off, and the Compiler decides whether it can check the program without them.
    """
    with contextlib.ExitStack() as stack:
        stack.callback(setattr, settings, "wants_graph_caches", settings.wants_graph_caches)
        settings.wants_graph_caches |= is_wanted
        if is_wanted and GRAPH_CACHES.is_present():
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            for cache in ("inductor", "aot_autograd"):
                place = staticmethod(lambda cache=cache: f"{folder}/{cache}")
                stack.enter_context(GRAPH_CACHES.patch(f"folder_of_{cache}", place))
                stack.enter_context(GRAPH_CACHES.patch(f"forced_in_{cache}", True))
        yield


class GraphRuns:
    """Counts the runs of what backends have returned. Dynamo's own counters know only of compilations."""

    def __init__(self) -> None:
        self.count = 0
        self._patches = contextlib.ExitStack()
        self._patches.enter_context(DYNAMO.wrap("call_user_compiler", self._counting))

    def _counting(self, call_backend: Callable[..., Any], *args: object, **kwargs: object) -> object:
        compiled = call_backend(*args, **kwargs)

        def counted(*inputs: object) -> object:
            self.count += 1
            return compiled(*inputs)

        return counted

    def stop(self) -> None:
        self._patches.close()
