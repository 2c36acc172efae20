import contextlib
import functools
import inspect
import itertools
import os
import pickle
import random
import re
import sys
import tempfile
import traceback
import types
from typing import Any, Callable, Iterator, NamedTuple

import torch


class Wanted(NamedTuple):
    checks: list
    call: Any = None  # From 0, or None for each.
    message: str = ""
    raises: str = ""  # The type of the exception, if that is the failure.
    tolerance: Any = None  # (rtol, atol), or None for ROUNDING.
    # Only a case has these. By a tensor's name, how far all of it may be off, and each element. None allows any
    # value, and -1 is for a zero whose sign counts.
    bounds: Any = None
    after_stops_eager: bool = False  # Then the compiled side raises too, or has the gradients without `after`.

    def has(self, checks: str) -> bool:
        return not set(checks.split()).isdisjoint(self.checks)


# How far rounding may move an element, as a share of the largest in its tensor.
ROUNDING = {torch.bfloat16: 3e-2, torch.float16: 4e-3, torch.float32: 3e-5, torch.float64: 1e-10}
ROUNDING.update({torch.complex64: 3e-5, torch.complex128: 1e-10})


def reachable(path: str, value: Any, outer: tuple = ()) -> Iterator[tuple]:
    """Each tensor, iterator and plain value in it, with its path."""
    parts = {}
    if type(value).__module__ == "numpy" and hasattr(value, "dtype"):
        yield path, torch.tensor(value) if value.dtype.kind in "biufc" else repr(value)
    elif isinstance(value, torch.Tensor) and hasattr(value, "__tensor_flatten__"):
        parts = {f"{path}.{name}": getattr(value, name) for name in value.__tensor_flatten__()[0]}
    elif value is None or isinstance(value, (torch.Tensor, int, float, complex, str, bytes, Iterator)):
        yield path, value
    elif isinstance(value, (list, tuple, dict, set)):
        yield f"len({path})", len(value)
        items = value.items() if isinstance(value, dict) else () if isinstance(value, set) else enumerate(value)
        parts = {f"{path}[{key if isinstance(key, (int, str)) else i!r}]": x for i, (key, x) in enumerate(items)}
    elif isinstance(value, types.FunctionType):
        with contextlib.suppress(ValueError):
            parts = inspect.getclosurevars(value).nonlocals if value.__module__ == "program" else {}
    elif isinstance(value, torch.nn.Module):
        own = {name: x for name, x in vars(value).items() if name not in vars(torch.nn.Module())}
        members = {**value._parameters, **value._buffers, **value._modules, **own}
        parts = {f"{path}.{name}": x for name, x in members.items()}
    elif "program" in (type(value).__module__, getattr(value, "__module__", "")):
        parts = {f"{path}.{name}": x for name, x in getattr(value, "__dict__", {}).items() if "__" not in name}
    if not any(value is other for other in outer):
        for name, part in parts.items():
            yield from reachable(name, part, (*outer, value))


def everything_in(roots: dict, kind: Any = object) -> dict:
    return {path: x for root in roots.items() for path, x in reachable(*root) if isinstance(x, kind)}


def copy_of(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return "an iterator" if isinstance(value, Iterator) else value
    return (value.dequantize() if value.is_quantized else value).detach().to_dense().cpu().clone()


def copies_of(roots: dict) -> dict:
    return {path: copy_of(value) for path, value in everything_in(roots).items()}


def has_history(t: torch.Tensor) -> bool:
    try:
        return t.grad_fn is not None
    except RuntimeError:  # A view that autograd will not rebuild.
        return False


def root(t: torch.Tensor) -> torch.Tensor:
    return t if t._base is None else t._base


def leaves_behind(tensors: list) -> dict:
    nodes = [root(t).grad_fn for t in tensors if has_history(root(t))]
    for node in nodes:
        nodes += [following for following, _ in node.next_functions if following and following not in nodes]
    leaves = [node.variable for node in nodes if hasattr(node, "variable")] + [root(t) for t in tensors]
    return {f"leaf {i}": leaf for i, leaf in enumerate(leaves) if not any(leaf is t for t in tensors)}


def gradients_of(tensors: dict, name: str) -> dict:
    leaves = {path: t for path, t in tensors.items() if t.requires_grad and not has_history(t)}
    return {name.format(path): copy_of(torch.zeros_like(t) if t.grad is None else t.grad) for path, t in leaves.items()}


def facts_of(wanted: Wanted, tensors: dict, on_entry: dict) -> dict:
    """`on_entry` has each input's alias, version and values. A set is a promise one way: the compiler may add to it."""

    def memory(t: torch.Tensor) -> int:
        return t.untyped_storage()._cdata

    def those(relation: Callable, kind: type = list) -> Callable:
        return lambda t, _: kind(name for name, other in tensors.items() if other is not t and relation(t, other))

    def came_with(t: torch.Tensor) -> list:
        return [name for name, old in on_entry.items() if memory(t) == memory(old[0])]

    def is_an_input(t: torch.Tensor) -> bool:
        return any(t is tensors.get(name) for name in came_with(t))

    def strides(t: torch.Tensor) -> list:
        return [step for step, size in zip(t.stride(), t.shape) if size > 1 and t.numel()]

    readers = [
        ("values", "{}", lambda t, _: copy_of(t)),
        (
            "input-storages base-values",
            "storage of {}",
            lambda _, old: old and copy_of(old[0].new_empty(0).set_(old[0].untyped_storage())),
        ),
        ("dtypes sizes", "shape of {}", lambda t, _: (t.dtype, tuple(t.shape))),
        ("shared-storage", "{} is on the storage that came with", lambda t, _: came_with(t)),
        ("shared-storage", "{} shares its storage with", those(lambda a, b: memory(a) == memory(b))),
        ("returned-inputs", "{} is the inputs", lambda t, _: [name for name in on_entry if t is tensors.get(name)]),
        ("output-identity", "{} is itself", lambda t, _: [name for name, other in tensors.items() if t is other]),
        (
            "input-bases",
            "{} views",
            those(
                lambda a, b: is_an_input(b) and memory(a) == memory(b) and a._base is root(b) and not is_an_input(a),
                set,
            ),
        ),
        (
            "common-bases",
            "{} shares its base with",
            those(
                lambda a, b: b.requires_grad and not came_with(a) and root(a) is root(b) and memory(a) == memory(b), set
            ),
        ),
        ("bases", "the base of {} is that of", those(lambda a, b: root(a) is root(b))),
        ("requires-grad", "{} requires grad", lambda t, _: t.requires_grad),
        ("is-leaf", "{} has a history", lambda t, _: has_history(t)),
        (
            "version-moves",
            "{} was written",
            lambda t, old: (
                {"and its version moved"} if old and t._version != old[1] and not torch.equal(old[0], old[2]) else set()
            ),
        ),
        ("version-stays", "the version of {}", lambda t, old: {"stays"} if old and t._version == old[1] else set()),
        ("versions", "{} has its version", lambda t, old: old and t._version == old[1]),
        (
            "input-layouts layouts",
            "offset and strides of {}",
            lambda t, _: bool(came_with(t) and t.numel()) and (t.storage_offset(), strides(t)),
        ),
        ("significant-strides", "strides of {}", lambda t, _: strides(t)),
    ]
    chosen = [(title, read) for checks, title, read in readers if wanted.has(checks)]
    return {title.format(name): read(t, on_entry.get(name)) for title, read in chosen for name, t in tensors.items()}


def observe_call(program: dict, fn: Callable, wanted: Wanted, number: int, args: Any, with_backward: bool) -> dict:
    named = args if isinstance(args, dict) else dict(enumerate(args))
    keywords = {key: value for key, value in named.items() if isinstance(key, str)}
    positional = [named[place] for place in sorted(named.keys() - keywords.keys())]
    roots = {f"input {place}": value for place, value in enumerate([*positional, *keywords.values()])}
    if wanted.bounds is None:  # A case has its state among its arguments.
        roots.update({name: value for name, value in program.items() if not name.startswith("__")})
    inputs = everything_in(roots, torch.Tensor)
    plain = {name: t for name, t in inputs.items() if t.layout == torch.strided and not t.is_inference()}
    on_entry = {name: (t.data, t._version, wanted.has("version-moves") and t.data.clone()) for name, t in plain.items()}
    leaves = leaves_behind(list(inputs.values()))

    seed_all(number + 1)
    with program.get("CALL_CONTEXT", contextlib.nullcontext)(number):
        returned = (functools.partial(program["CALLER"], fn) if "CALLER" in program else fn)(*positional, **keywords)
    outputs = returned if isinstance(returned, (tuple, list)) else () if returned is None else (returned,)
    results = {f"output {place}": value for place, value in enumerate(outputs)}
    roots = {**{name: program.get(name, value) for name, value in roots.items()}, **results}
    tensors = everything_in(roots, torch.Tensor)
    facts = facts_of(wanted, tensors, on_entry)
    if wanted.has("values") and wanted.bounds is None:
        facts.update(gradients_of(tensors, "{}.grad"))
    if wanted.has("state"):
        facts.update({path: copy_of(x) for path, x in everything_in(roots).items() if path not in tensors})

    later = {name: list(itertools.islice(it, 1000)) for name, it in everything_in(results, Iterator).items()}
    if "after" in program and not (wanted.after_stops_eager and fn is program["fn"]):
        extras = program["after"](args, returned if isinstance(returned, dict) else outputs)
        extras = extras if isinstance(extras, (tuple, list)) else [extras]
        later.update({f"result {i} of after": extra for i, extra in enumerate(extras)})
    later = copies_of(later)
    gradients = {} if wanted.after_stops_eager else gradients_of({**tensors, **leaves}, "gradient of {} by after")
    places = [*tensors.values(), *(t._base for t in inputs.values())] if with_backward else []
    ends = {i: t for i, t in enumerate(places) if t is not None and has_history(t)}
    if ends:
        tangents = [((torch.arange(t.numel()) + i) % 5 + 1).view(t.shape).to(t) for i, t in ends.items()]
        torch.autograd.backward(list(ends.values()), tangents)
    if wanted.has("gradients gradient-presence"):
        facts.update(
            {
                **(gradients if "after" in program or wanted.bounds is None else {}),
                **gradients_of({**tensors, **leaves}, "gradient of {}"),
            }
        )
    if wanted.has("later-values") and not wanted.after_stops_eager and (later or ends or "after" in program):
        facts.update({**later, **{f"{name} at the end": copy_of(t) for name, t in tensors.items()}})
    if wanted.has("write-through") and wanted.call in (None, number):
        for i, (name, t) in enumerate(tensors.items()):
            t.data.fill_(i % 2 if t.dtype == torch.bool else 100 + i)
            facts.update({f"{path}, once {name} is filled": copy_of(other) for path, other in tensors.items()})
    return facts


def observe(program: dict, fn: Callable, wanted: Wanted, calls: list, with_backward: bool) -> dict:
    """Makes the calls up to the one that is wanted, and returns what the checks see."""
    facts = {}
    for number, args in enumerate(calls if wanted.call is None else calls[: wanted.call + 1]):
        is_wanted = wanted.call in (None, number)
        try:
            seen = observe_call(program, fn, wanted, number, args, with_backward and is_wanted)
        except RuntimeError as error:
            if not wanted.after_stops_eager or "inplace operation" not in str(error):
                raise
            seen = {"raises as eager does": True}
        facts.update({f"call {number + 1}, {name}": fact for name, fact in seen.items() if is_wanted})
    return facts


def is_within(want: torch.Tensor, got: torch.Tensor, distance: Any, bounds: list) -> bool:
    pairs = zip(want.flatten().tolist(), got.flatten().tolist(), bounds)
    errors = [(abs(a - b), most) for a, b, most in pairs if most is not None and str(a) != str(b)]
    is_near = distance is None or sum(error * error for error, _ in errors) ** 0.5 <= distance
    return is_near and all(error <= most for error, most in errors)


def agree(name: str, want: Any, got: Any, wanted: Wanted) -> bool:
    if isinstance(want, set):
        return want <= (got or set())
    if isinstance(want, float) and isinstance(got, float):
        want, got = torch.tensor([want, got])
    if not isinstance(want, torch.Tensor) or not isinstance(got, torch.Tensor):
        return repr(want) == repr(got)
    if want.shape == got.shape and name in (wanted.bounds or {}):
        return is_within(want, got, *wanted.bounds[name])
    if want.shape != got.shape or want.dtype not in ROUNDING:
        return want.tolist() == got.tolist()
    has_a_negative_zero = re.search(r"-0[,\]]", wanted.message) and not want.is_complex()
    if has_a_negative_zero and ((want == got) & (want.signbit() != got.signbit())).any():
        return False
    finite = want[want.isfinite()].abs()
    rtol, atol = wanted.tolerance or (0, ROUNDING[want.dtype] * float(finite.max()) if finite.numel() else 0)
    if wanted.bounds is not None and "leaf" not in name and "filled" not in name:
        rtol = atol = 0  # A case has bounds for all else that is rounded.
    wide = torch.complex128 if want.is_complex() else torch.float64
    return torch.allclose(got.to(wide), want.to(wide), rtol, atol, equal_nan=True)


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


def load(file: str, device: str) -> tuple:
    """The program's globals and its calls."""
    module = sys.modules["program"] = types.ModuleType("program")
    module.__file__ = file
    sys.path.append(os.getcwd())
    with open(file, encoding="utf-8") as text, contextlib.nullcontext() if device == "cpu" else torch.device(device):
        seed_all(0)
        exec(compile(text.read(), file, "exec"), vars(module))
        torch.manual_seed(0)
        return vars(module), list(module.calls())


def in_eager(load_it: Callable, wanted: Wanted, with_backward: bool) -> dict:
    """It runs in a child, so that the program has its first state on each side."""

    def compile_nothing(fn: Any = None, **keywords: Any) -> Any:
        if sys._getframe(1).f_globals["__name__"].startswith(("torch._higher_order_ops", "torch.nn.attention")):
            return torch_compile(fn, **keywords)  # These need it in eager too.
        return (lambda decorated: decorated) if fn is None else fn

    torch_compile = torch.compile
    with tempfile.TemporaryFile() as answer:
        child = os.fork()
        if child == 0:
            try:
                torch.compile = compile_nothing
                program, calls = load_it()
                try:
                    seen = {"facts": observe(program, program["fn"], wanted, calls, with_backward)}
                    state = torch.get_rng_state()
                    seen["draws"] = not torch.equal(state, torch.manual_seed(torch.initial_seed()).get_state())
                except Exception:
                    seen = {"raised": traceback.format_exc()}
                pickle.dump(seen, answer)
                answer.flush()
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        answer.seek(0)
        return pickle.load(answer)


def use_empty_caches(folder: str) -> None:
    import torch._functorch.config
    import torch._inductor.config

    os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
    for config, key in (torch._inductor.config, "fx_graph_cache"), (torch._functorch.config, "enable_autograd_cache"):
        config._config[key].env_value_force = True  # The environment has turned it off.


def text_of(fact: Any) -> Any:
    return fact.tolist() if isinstance(fact, torch.Tensor) and fact.numel() <= 1000 else fact


def compare(load_it: Callable, compile_it: Callable, wanted: Wanted, with_caches: bool) -> int:
    import torch._inductor.config

    with_backward = wanted.has("gradients gradient-presence later-values errors crash timeout")
    eager = in_eager(load_it, wanted, with_backward)
    if "raised" in eager and with_backward:
        with_backward = False
        eager = in_eager(load_it, wanted, with_backward)
    is_rejected = wanted.checks == ["rejections"]
    if ("raised" in eager) != is_rejected:
        raise RuntimeError(f"eager does not run as it did:\n{eager.get('raised', 'it takes these arguments')}")
    facts = eager.get("facts", {})
    if wanted.bounds is None:  # What differs between two eager runs, as a clock does, says nothing about the compiler.
        again = in_eager(load_it, wanted, with_backward).get("facts", {})
        facts = {name: want for name, want in facts.items() if agree(name, want, again.get(name), wanted)}

    program, calls = load_it()
    torch._inductor.config.fallback_random |= eager.get("draws", False)
    compiled, context = compile_it(program["fn"], program.get("DYNAMIC"), program.get("FULLGRAPH", False))
    try:
        with tempfile.TemporaryDirectory() as folder, context:
            if with_caches:
                use_empty_caches(folder)
            seen = observe(program, compiled, wanted, calls, with_backward)
    except Exception:
        raised = traceback.format_exc()
        if "InvalidCxxCompiler" in raised or not (
            is_rejected or wanted.has("errors crash") and wanted.raises in raised
        ):
            raise
        print("Both raise." if is_rejected else f"{raised}eager runs, and the compiled function DIFFERS")
        return 0 if is_rejected else 1
    if is_rejected:
        print(f"{eager['raised']}eager raises, and the compiled function returns: it DIFFERS")
        return 1

    def is_named(name: str) -> bool:
        path = re.sub(r"^call \d+, (gradient of )?| at the end$", "", name)
        return bool(re.search(rf"(?<![\w.]){re.escape(path)}(?![\w.])", wanted.message))

    names = [name for name in facts if name.partition(", ")[0] + ", raises as eager does" not in seen]
    names = list(filter(is_named, names)) or names
    different = [name for name in names if not agree(name, facts[name], seen.get(name), wanted)]
    for name in different if wanted.bounds is None else names:
        print(f"{name}{'  DIFFERS' * (name in different)}")
        print(f"  eager:    {text_of(facts[name])}\n  compiled: {text_of(seen.get(name))}")
    return 1 if different else 0
