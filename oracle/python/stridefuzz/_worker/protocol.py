"""What the harness and a worker say to each other, one line of JSON at a time. oracle/client/ is the other side.

The harness sends `Options`, and gets a `Greeting`. Each later request has its name under "do", and serve.py has a row
for each name. A key is required unless its class says otherwise, and a message may have more.
"""

from __future__ import annotations

from typing import Mapping, TypedDict, TypeVar, cast

from .._observe.observe import Observation

Message = TypeVar("Message", bound=Mapping[str, object])


class ProtocolError(Exception):
    """The two sides disagree about a message, which is a bug of ours."""


def checked(kind: type[Message], message: object) -> Message:
    """The message as that kind, once it is known to have all the keys."""
    if not isinstance(message, dict):
        raise ProtocolError(f"a message of the kind {kind.__name__} is no object: {message!r:.100}")
    missing = [key for key in sorted(kind.__annotations__) if key not in message and vars(kind)["__total__"]]
    if missing:
        raise ProtocolError(f"a message of the kind {kind.__name__} lacks {', '.join(map(repr, missing))}")
    return cast(Message, message)


# Requests. Those with a keyword of Python among their keys cannot be written as classes.

AboutAPass = TypedDict("AboutAPass", {"pass": str})
CompareCode = TypedDict("CompareCode", {"with": str})


class AboutAPassAtAStage(AboutAPass):
    stage: str


class Options(AboutAPassAtAStage):
    backend: str
    adapter: str
    device: str
    compiled_autograd: bool
    libraries: list[str]
    hunting: bool
    mode: str
    options: list[str]


class Request(TypedDict):
    do: str


class AboutAFile(TypedDict):
    file: str


class AboutACase(AboutAFile):
    source: str


class AboutAProgram(AboutACase):
    """`variations` and `observe_*` have further keys, which sides.py reads."""

    variation: str


class Import(AboutAProgram):
    inlines_operators: bool  # Its own become helpers, made of what their kernels call.


class CheckAll(AboutAFile):
    sources: list[str]


class Inquiry(AboutACase):
    wants_workarounds: bool
    wants_places: bool
    blamed: list[str]


class Locate(Inquiry):
    """It is answered by `Eager`, by a `Trial` for each thing that is tried, and by `Blame`."""

    neighbours: list[str]


class LocateProgram(Inquiry):
    """Likewise, but without `Eager`. The keys are those of `observe_target`."""

    variation: str
    eager: list[Observation]
    draws: bool
    folder: str


class PlainEager(AboutAProgram):
    state: list[str]


class Smaller(AboutACase):
    step: int | str
    index: int


class SpellOut(AboutAProgram):
    folder: str


class WriteProgram(TypedDict):
    seed: int
    backends_weight: float


class SaveCode(TypedDict):
    to: str


class DescribeCompiler(TypedDict):
    target: str


class CallOperator(TypedDict):
    op: str
    is_fake: bool
    arguments: list[object]
    storages: list[dict[str, object]]
    tensors: list[dict[str, object]]


# Replies.


class Lacks(TypedDict):
    lacks: list[str]  # A sentence for each interface of PyTorch that it works without.


class Notice(TypedDict):
    """It may precede any reply."""

    notice: Lacks


class Watched(TypedDict):
    watched: list[dict[str, object]]


class Greeting(Lacks, Watched):
    release: str
    device: str


class Done(TypedDict):
    pass


class Eager(TypedDict):
    eager: list[Observation]


class Trial(TypedDict):
    """The harness answers with one of JUDGEMENTS."""

    target: list[Observation]


JUDGEMENTS = ("same", "agreed", "other")


class Compiled(Trial):
    other_tunings: list[list[Observation]]  # The same calls, where the autotuner chooses otherwise.
    breaks: int
    generated: list[str]
    device_error: str
    changed_graphs: int
    graph_log: str
    bad_usage: str
    coverage: list[int]
    is_rare: bool


class BothSides(Eager, Compiled):
    pass


class Answers(TypedDict):
    answers: list[BothSides | None]  # None for a program that has to be checked alone.


class Blame(TypedDict):
    stage: str
    granularity: str
    is_before_the_backend: bool
    culprit: str
    workarounds: list[str]
    location: list[dict[str, str]]
    graphs: str


class Graphs(TypedDict):
    graphs: list[tuple[str, str]]


class Source(TypedDict):
    source: str | None


class Written(TypedDict):
    source: str
    is_for_backends: bool


class Candidates(TypedDict):
    candidates: list[dict[str, object]]
    replaced_history: bool
    state: list[str]


class CannotKeep(TypedDict):
    cannot_keep: str


class HasTriton(TypedDict):
    has_triton: bool


class FormOfPass(TypedDict):
    is_inductors: bool


class Seeds(TypedDict):
    seeds: list[str]


class SeedsOfPass(Seeds):
    calls_own_operators: bool
    library: str
    named_operators: list[str]
    numbers: list[float]
    inserted_operators: list[str]


class Harvest(Lacks):
    calls: list[dict[str, object]]


class CannotHarvest(TypedDict):
    cannot: str


class LibraryDescription(TypedDict):
    operators: list[dict[str, object]]
    samples: list[dict[str, object]]
    uses_triton: bool


class OperatorOutcome(TypedDict):
    storages: list[dict[str, object]]
    tensors: list[dict[str, object]]
    results: list[object]


class OperatorRaised(TypedDict):
    raised: str
    kernel_fault: str


class CompilerDescription(TypedDict, total=False):
    """It has only what the compiler says of itself."""

    promises: list[str]
    declines: list[str]
    operators: list[str]
    builds_like: str
    source: str


class Failure(TypedDict, total=False):
    """One of these, in place of a reply. The last two are in place of the greeting."""

    bad_program: str
    missing_interface: str
    internal_error: str
    bad_usage: str
    cannot_start: str
