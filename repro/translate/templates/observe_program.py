import contextlib
import functools
import inspect
import itertools
import pickle
import random
import re
import tempfile
import traceback
import types
from typing import Any, Callable, Iterator, NamedTuple

import torch


class Failure(NamedTuple):
    check: str
    call: int  # From 0.
    message: str
    raises: str  # The type of the exception, if that is the failure.
    tolerance: Any  # (rtol, atol), or None for ROUNDING.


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


def gradients_of(tensors: dict, when: str = "") -> dict:
    leaves = {name: t for name, t in tensors.items() if t.requires_grad and t.is_leaf}
    return {
        f"{name}.grad{when}": copy_of(torch.zeros_like(t) if t.grad is None else t.grad) for name, t in leaves.items()
    }


def facts_of(check: str, tensors: dict, on_entry: dict) -> dict:
    """`on_entry` has a tensor's storage and version before the call."""

    def those(relation: Callable) -> Callable:
        return lambda t, _: [name for name, other in tensors.items() if relation(t, other)]

    readers = {
        "values": lambda t, _: copy_of(t),
        "dtypes sizes": lambda t, _: (t.dtype, tuple(t.shape)),
        "input-storages base-values": lambda t, old: old and copy_of(t.new_empty(0).set_(old[0])),
        "shared-storage write-through": those(lambda a, b: a.untyped_storage()._cdata == b.untyped_storage()._cdata),
        "returned-inputs output-identity": those(lambda a, b: a is b),
        "input-bases common-bases bases": those(
            lambda a, b: a._base is not None and (a._base is b or a._base is b._base)
        ),
        "requires-grad": lambda t, _: t.requires_grad,
        "is-leaf": lambda t, _: t.is_leaf,
        "version-moves version-stays versions": lambda t, old: old and ("stays" if t._version == old[1] else "moves"),
        "input-layouts layouts": lambda t, _: (t.storage_offset(), t.stride()),
        "significant-strides": lambda t, _: [step for step, size in zip(t.stride(), t.shape) if size > 1],
    }
    chosen = [read for checks, read in readers.items() if check in checks.split()]
    return {name: read(t, on_entry.get(name)) for read in chosen for name, t in tensors.items()}


def observe(program: dict, fn: Callable, failure: Failure, calls: list, with_backward: bool) -> dict:
    """Makes the calls up to the failing one, and returns what the failure's check sees of that."""
    for number, args in enumerate(calls[: failure.call + 1]):
        named = args if isinstance(args, dict) else dict(enumerate(args))
        keywords = {key: value for key, value in named.items() if isinstance(key, str)}
        positional = [named[place] for place in sorted(named.keys() - keywords.keys())]
        roots = {f"input {place}": value for place, value in enumerate([*positional, *keywords.values()])}
        roots.update({name: value for name, value in program.items() if not name.startswith("__")})
        inputs = everything_in(roots, torch.Tensor)
        plain = {name: t for name, t in inputs.items() if t.layout == torch.strided and not t.is_inference()}
        on_entry = {name: (t.untyped_storage(), t._version) for name, t in plain.items()}

        seed_all(number + 1)
        with program.get("CALL_CONTEXT", contextlib.nullcontext)(number):
            returned = (functools.partial(program["CALLER"], fn) if "CALLER" in program else fn)(
                *positional, **keywords
            )
        outputs = returned if isinstance(returned, (tuple, list)) else () if returned is None else (returned,)
        results = {f"output {place}": value for place, value in enumerate(outputs)}
        roots = {**{name: program.get(name, value) for name, value in roots.items()}, **results}
        tensors = everything_in(roots, torch.Tensor)
        facts = facts_of(failure.check, tensors, on_entry)
        if failure.check == "values":
            facts.update(gradients_of(tensors))
        if failure.check == "state":
            facts = {path: copy_of(x) for path, x in everything_in(roots).items() if path not in tensors}

        later = {name: list(itertools.islice(it, 1000)) for name, it in everything_in(results, Iterator).items()}
        if "after" in program:
            later["what after returns"] = program["after"](args, returned if isinstance(returned, dict) else outputs)
    gradients = gradients_of(tensors, " before the backward")
    ends = [t for t in tensors.values() if t.grad_fn is not None] if with_backward else []
    tangents = [((torch.arange(t.numel()) + i) % 5 + 1).view(t.shape).to(t) for i, t in enumerate(ends)]
    if ends:
        torch.autograd.backward(ends, tangents)
    if failure.check in ("gradients", "gradient-presence"):
        return {**gradients, **gradients_of(tensors)}
    return copies_of({**later, **tensors}) if failure.check == "later-values" else facts


def agree(want: Any, got: Any, failure: Failure) -> bool:
    if isinstance(want, float) and isinstance(got, float):
        want, got = torch.tensor([want, got])
    if not isinstance(want, torch.Tensor) or not isinstance(got, torch.Tensor):
        return repr(want) == repr(got)
    if want.shape != got.shape or want.dtype not in ROUNDING:
        return want.tolist() == got.tolist()
    has_a_negative_zero = re.search(r"-0[,\]]", failure.message) and not want.is_complex()
    if has_a_negative_zero and ((want == got) & (want.signbit() != got.signbit())).any():
        return False
    finite = want[want.isfinite()].abs()
    rtol, atol = failure.tolerance or (0, ROUNDING[want.dtype] * float(finite.max()) if finite.numel() else 0)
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


def in_eager(file: str, failure: Failure, device: str, with_backward: bool) -> dict:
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
                program, calls = load(file, device)
                try:
                    seen = {"facts": observe(program, program["fn"], failure, calls, with_backward)}
                    seen["draws"] = not torch.equal(
                        torch.get_rng_state(), torch.manual_seed(failure.call + 1).get_state()
                    )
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


def compare(file: str, compile_it: Callable, failure: Failure, device: str, with_caches: bool) -> int:
    import torch._inductor.config

    with_backward = failure.check in ("gradients", "gradient-presence", "later-values", "errors", "crash")
    eager = in_eager(file, failure, device, with_backward)
    if "raised" in eager and with_backward:
        with_backward = False
        eager = in_eager(file, failure, device, with_backward)
    if ("raised" in eager) != (failure.check == "rejections"):
        raise RuntimeError(f"eager does not run as it did:\n{eager.get('raised', 'it takes these arguments')}")
    again = in_eager(file, failure, device, with_backward).get("facts", {})

    program, calls = load(file, device)
    torch._inductor.config.fallback_random |= eager.get("draws", False)
    compiled = compile_it(program["fn"], program.get("DYNAMIC"), program.get("FULLGRAPH", False))
    try:
        with tempfile.TemporaryDirectory() as folder:
            if with_caches:
                use_empty_caches(folder)
            seen = observe(program, compiled, failure, calls, with_backward)
    except Exception:
        raised = traceback.format_exc()
        if "InvalidCxxCompiler" in raised:
            raise
        if failure.check == "rejections":
            return 0
        if failure.check != "errors" or failure.raises not in raised:
            raise
        print(f"{raised}eager runs, and the compiled function DIFFERS")
        return 1
    if failure.check == "rejections":
        print(f"{eager['raised']}eager raises, and the compiled function returns: it DIFFERS")
        return 1

    # What differs between two eager runs, as a clock does, says nothing about the compiler.
    facts = {name: want for name, want in eager["facts"].items() if agree(want, again.get(name), failure)}
    named = [name for name in facts if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", failure.message)]
    different = [name for name in named or facts if not agree(facts[name], seen.get(name), failure)]
    torch.set_printoptions(precision=7)
    for name in different:
        print(f"call {failure.call + 1}, {failure.check}: {name} DIFFERS")
        print(f"  eager:    {facts[name]}\n  compiled: {seen.get(name)}")
    return 1 if different else 0
