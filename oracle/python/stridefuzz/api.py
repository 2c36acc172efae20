"""The public functions. They load PyTorch only when called, since pytest imports this package at every start."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from typing import Any, Callable, Iterator, Mapping, Sequence


class NotCheckedError(AssertionError):
    """There is no verdict: eager rejects the call, it is ill-defined, the compiler declines it on purpose, or
    something that it returns or writes could not really be compared.
    """


class UncheckedWarning(UserWarning):
    """It agrees, but for something that has no right value, or that you have accepted."""


@dataclasses.dataclass(frozen=True)
class Report:
    """What a check that passed has covered."""

    calls: int
    """The calls that were compiled and compared, with those of the variations."""
    variations: int
    """The variations that agreed. Those that eager rejects or leaves ill-defined do not count."""
    unchecked: tuple[str, ...]
    """What could not be compared."""


def assert_matches_eager(
    fn_or_module: Callable[..., Any],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    later_calls: Sequence[Sequence[Any] | Mapping[str, Any]] = (),
    backend: str | Callable[..., Any] = "inductor",
    dynamic: bool | None = None,
    fullgraph: bool = False,
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    vary: int = 0,
    seed: int = 1,
    strict: bool = False,
    skip_checks: Sequence[str] = (),
    accept: Sequence[str] = (),
) -> Report:
    """Asserts that `torch.compile(fn_or_module)` does what eager does.

    It compares the results, their aliasing, the gradients, and all state that can be reached from the arguments and
    from the function: parameters, buffers, optimizers, attributes, closures and globals. Each side runs on its own
    copy of that state, so yours stays as it was. Dynamo's compiled code is discarded, as by `torch._dynamo.reset()`.

    Args:
        fn_or_module: What you would give to `torch.compile`.
        args: The positional arguments as a tuple, or a lone argument.
        kwargs: The keyword arguments.
        later_calls: More calls on the same state, each a tuple of arguments or a dict of keywords.
        backend: As for `torch.compile`, and so are `dynamic`, `fullgraph` and `mode`.
        options: Settings of Inductor, Dynamo or AOTAutograd, by name.
        rtol: With `atol`, it replaces the tolerance that comes from a float64 run. One that is left out is 0.
        atol: See `rtol`.
        vary: How many other strides, aliasings, batch sizes, grad modes and orders of calls to check too.
        seed: Chooses those.
        strict: Also demand what torch.compile does only as a best effort, such as equal strides.
        skip_checks: The names of checks to switch off.
        accept: Paths and reasons that may go without a comparison, as a NotCheckedError names them.

    Raises:
        AssertionError: Says what differs, and where.
        NotCheckedError: Says why there is no verdict. It is an AssertionError too.
        ValueError: A backend, mode, option or check of that name does not exist.
    """
    __tracebackhide__ = True
    from ._worker.in_process import judge

    positional = args if isinstance(args, (tuple, list)) else (args,)
    calls: list[Any] = [dict([*enumerate(positional), *kwargs.items()]) if kwargs else tuple(positional)]
    calls += [dict(call) if isinstance(call, Mapping) else tuple(call) for call in later_calls]
    flags = [f"--vary={vary}", f"--seed={seed}", *(f"--skip-check={check}" for check in skip_checks)]
    flags += [f"--{name}={value}" for name, value in (("rtol", rtol), ("atol", atol)) if value is not None]
    flags += [f"--accept={name}" for name in ([accept] if isinstance(accept, str) else accept)]
    flags += ["--strict"] if strict else []
    settings = [f"{key}={value!r}" for key, value in (options or {}).items()]
    verdicts = judge(fn_or_module, calls, {"DYNAMIC": dynamic, "FULLGRAPH": fullgraph}, backend, mode, settings, flags)

    if verdicts[0]["status"] in ("invalid", "refused"):
        raise NotCheckedError(f"nothing was checked, since it is {verdicts[0]['status']}: {verdicts[0]['reason']}")
    failures = [_failure_text(verdict) for verdict in verdicts if verdict["status"] == "failed"]
    if failures:
        raise AssertionError("\n".join(failures))
    for verdict in verdicts:
        if verdict["status"] == "inconclusive":
            raise NotCheckedError(f"it is inconclusive{_varied(verdict)}: {verdict['reason']}")
    agreed = [verdict for verdict in verdicts if verdict["status"] == "agreed"]
    unchecked = tuple(sorted({what for verdict in agreed for what in verdict["unchecked"]}))
    if unchecked:
        warnings.warn("not checked: " + "; ".join(unchecked), UncheckedWarning, stacklevel=2)
    return Report(sum(verdict["calls"] for verdict in agreed), len(agreed) - 1, unchecked)


@contextlib.contextmanager
def watch(*, accept: Sequence[str] = ()) -> Iterator[None]:
    """Checks against eager whatever torch.compile compiles and runs within it, and changes nothing that it does.

    Args:
        accept: Reasons and paths that may go without a comparison, as a NotCheckedError names them.

    Raises:
        AssertionError: On leaving. It says what differs, and in which module and operator that begins.
        NotCheckedError: Nothing was compiled, or a graph could not be compared.
    """
    __tracebackhide__ = True
    from ._watch.session import Session

    with Session([accept] if isinstance(accept, str) else accept).installed() as session:
        yield
        failures = session.take_failures()
    if failures:
        raise AssertionError(failures)
    if gaps := session.ledger.gaps():
        raise NotCheckedError(gaps)


def _varied(verdict: dict[str, Any]) -> str:
    return f", with {verdict['variation']['description']}" if verdict["variation"] else ""


def _failure_text(verdict: dict[str, Any]) -> str:
    lines = [f"  {mismatch['check']}: {mismatch['message']}" for mismatch in verdict["mismatches"]]
    lines += [f"  {verdict['divergence']}"] if verdict["divergence"] else []
    return "\n".join([f"torch.compile differs from eager{_varied(verdict)}:", *lines])
