"""Answers the harness, one line of JSON at a time."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import platform
import sys
import warnings
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence, TextIO, Union

import torch

from .._compilers.adapters import AdapterCompiler, self_description
from .._compilers.compiler import Compiler, Trial
from .._compilers.kernels import KernelBatch, NotBuilt
from .._compilers.settings import compute_in_full_precision
from .._generate import harvest
from .._generate.programs import write_program
from .._locate import locate, parts
from .._locate.coverage import Coverage
from .._locate.locate import Locator
from .._locate.subjects import Subject, case_as_a_subject
from .._observe import observe
from .._observe.errors import describe
from .._passes import builds, libraries
from .._passes.fx_pass import FxPass
from .._passes.pass_seeds import SeedSearch
from .._passes.pass_survey import Survey
from .._program.program import BadProgram, BadUsage, Program, guarded, load
from .._to_case import importer, lifting, seed_files
from .._torch_internals import (
    ALIASING_CHECKS,
    CORE,
    CURING,
    CUSTOM_OPERATORS,
    DYNAMO,
    REGIONS,
    REPLACEMENTS,
    VERSION_COUNTERS,
    Interface,
    MissingInterface,
    lacking,
    release,
)
from .._triton import simulation
from . import protocol, reduction, sides
from .isolation import ProgramFile
from .protocol import ProtocolError, checked

MOST_NEIGHBOURS = 5
Reply = Mapping[str, object]
Unusable = Union[protocol.CannotKeep, protocol.Failure]


def _send(replies: TextIO, message: Reply) -> None:
    replies.write(json.dumps(message, ensure_ascii=False) + "\n")
    replies.flush()


class Server:
    def __init__(self, options: protocol.Options, requests: TextIO, replies: TextIO) -> None:
        CORE.require()
        self.requests = requests
        self.replies = replies
        self.device = options["device"]
        self._kernels = contextlib.ExitStack()
        if options["libraries"] and self.device == "cpu":
            self._kernels.enter_context(simulation.users_kernels())
        self.libraries = [libraries.Library(name) for name in options["libraries"]]
        make_compiler = AdapterCompiler if options["adapter"] else Compiler
        self._compiler = make_compiler(options) if options["backend"] or options["adapter"] else None
        if self._compiler is not None:
            self._compiler.prove()
        self.coverage = Coverage(options["hunting"])
        self.changes: builds.Changes | None = None  # From a baseline build.
        self._numbers = itertools.count()
        self._loaded: list[str] = []

    @property
    def compiler(self) -> Compiler:
        if self._compiler is None:
            raise ProtocolError("the request needs a worker with a backend or an adapter")
        return self._compiler

    def load_case(self, source: str, file: str) -> Program:
        """Each gets a new name, since Dynamo remembers the module that a name has once had."""
        if self.device != "cpu":
            compute_in_full_precision()
        self._loaded.append(f"stridefuzz_case{next(self._numbers)}")
        return load(source, file, self.device, self._loaded[-1])

    def _file_of(self, request: protocol.AboutACase) -> ProgramFile:
        return ProgramFile(request["source"], request["file"], self.device)

    def send(self, message: Reply) -> None:
        _send(self.replies, message)

    def _give_notice(self, lacks: list[str]) -> None:
        if lacks:
            self.send(protocol.Notice(notice={"lacks": lacks}))

    def greeting(self) -> protocol.Greeting:
        compiler = self._compiler
        gated = compiler.fx_pass if compiler else None
        versions = [*(compiler.versions() if compiler else []), f"PyTorch {torch.__version__}"]
        device = torch.cuda.get_device_name(self.device) if self.device.startswith("cuda") else self.device
        return {
            "release": f"{', '.join(versions)} on Python {platform.python_version()}",
            "device": simulation.DEVICE if compiler and compiler.is_simulated else device,
            "watched": self.coverage.watch(Survey(gated.spec, gated.adapted.instances).lines()) if gated else [],
            "lacks": compiler.lacks() if compiler else [],
        }

    def run(self) -> None:
        self.send(self.greeting())
        for line in self.requests:
            try:
                self.send(self.answer(json.loads(line)))
            except (BadProgram, BadUsage) as error:
                self.send(protocol.Failure(bad_program=str(error)))
            except MissingInterface as error:
                self.send(protocol.Failure(missing_interface=str(error)))
            except Exception as error:
                self.send(protocol.Failure(internal_error=describe(error, is_ours=True)))
            while self._loaded:
                sys.modules.pop(self._loaded.pop(), None)

    def answer(self, request: object) -> Reply:
        """The last reply to it. A handler sends any earlier ones itself."""
        name = checked(protocol.Request, request)["do"]
        if name not in ROUTES:
            raise ProtocolError(f"there is no request '{name}'")
        route = ROUTES[name]
        self._give_notice(lacking(route.works_without))
        return route.handler(self, checked(route.request, request))

    def eager(self, request: protocol.AboutACase) -> protocol.Eager:
        return {"eager": observe.eager_run(self.load_case(request["source"], request["file"]))}

    def check(self, request: protocol.AboutACase, with_pass: bool = True) -> protocol.Compiled:
        """Two replies, so that a crash is known to be the target's."""
        run = self.compiler.run if with_pass else self.compiler.run_as_a_baseline
        program = self.load_case(request["source"], request["file"])
        eager = observe.eager_run(program)
        self.send(protocol.Eager(eager=eager))
        trial = run(program, eager)
        return checked(
            protocol.Compiled, {**self.coverage.report(self.coverage.take_new()), **self.compiler.answer(trial)}
        )

    def check_without_pass(self, request: protocol.AboutACase) -> protocol.Compiled:
        return self.check(request, with_pass=False)

    def check_all(self, request: protocol.CheckAll) -> protocol.Answers:
        """Each program runs until it needs a kernel. Then all those are built, and the programs go on."""
        DYNAMO.reset()
        sources = request["sources"]
        answers: list[dict[str, object] | None] = [None] * len(sources)
        coverage: list[list[int]] = [[] for _ in sources]
        trials = {}
        for index, source in enumerate(sources):
            with contextlib.suppress(BadProgram):
                program = self.load_case(source, f"{request['file']}{index}")
                if not program.warms_the_cache:  # That resets what all the others have compiled.
                    trials[index] = self.compiler.begin(program, observe.eager_run(program))
        kernels = KernelBatch()
        while trials:
            for index, trial in list(trials.items()):
                with kernels.deferring(), contextlib.suppress(NotBuilt):
                    with contextlib.suppress(BadProgram):
                        trial.advance()
                        answers[index] = {"eager": trial.eager, **self.compiler.answer(trial)}
                    del trials[index]
                coverage[index] += self.coverage.take_new()
            if trials and not kernels.build():
                break
        return {
            "answers": [
                checked(protocol.BothSides, {**answer, **self.coverage.report(reached)}) if answer else None
                for answer, reached in zip(answers, coverage)
            ]
        }

    def graphs(self, request: protocol.AboutACase) -> protocol.Graphs:
        return {"graphs": locate.graphs_of(self.compiler, self.load_case(request["source"], request["file"]))}

    def _judge(self, calls: list[observe.Observation]) -> str:
        self.send(protocol.Trial(target=calls))
        judgement = json.loads(self.requests.readline())
        if judgement not in protocol.JUDGEMENTS:
            raise ProtocolError(f"there is no judgement {judgement!r}")
        return str(judgement)

    def locate(self, request: protocol.Locate) -> protocol.Blame:
        """The harness says of each trial whether it fails in the same way."""
        program = self.load_case(request["source"], request["file"])
        eager = observe.eager_run(program)
        self.send(protocol.Eager(eager=eager))
        cases = (self.load_case(source, request["file"]) for source in request["neighbours"])
        neighbours = (case_as_a_subject(self.compiler, case, observe.eager_run(case)) for case in cases)
        return self._blame(request, case_as_a_subject(self.compiler, program, eager), neighbours)

    def locate_program(self, request: protocol.LocateProgram) -> protocol.Blame:
        """Each trial has a fresh load of it. Once it is reduced, whatever is smaller and runs is a neighbour."""

        def subject_of(file: ProgramFile, eager: list[observe.Observation]) -> Subject:
            def run(program: Program, with_caches: bool) -> Trial:
                return sides.run_on_target({**request, "eager": eager}, program, self.compiler, with_caches)

            return Subject(file.source, len(eager), functools.partial(file.apart, may_die=True), run)

        def neighbours() -> Iterator[Subject]:
            for index, step in itertools.product(range(MOST_NEIGHBOURS), range(len(reduction.TEXT_STEPS))):
                source = reduction.smaller(file, step, index)
                if source and source != file.source:
                    other = ProgramFile(source, file.file, self.device)
                    eager = sides.eager_unless_rejected(other, request["folder"])
                    yield from [subject_of(other, eager)] if eager else []

        file = ProgramFile(request["source"] + request["variation"], request["file"], self.device)
        return self._blame(request, subject_of(file, request["eager"]), itertools.islice(neighbours(), MOST_NEIGHBOURS))

    def _blame(self, request: protocol.Inquiry, subject: Subject, neighbours: Iterable[Subject]) -> protocol.Blame:
        self._give_notice(lacking(parts.INTERFACES if request["wants_places"] else []))
        locator = locate.Locator(self.compiler, subject, self._judge)
        with self.compiler.tuning.choosing(locator.failing_tuning()):
            return self._blame_with(locator, request, neighbours)

    def _blame_with(self, locator: Locator, request: protocol.Inquiry, neighbours: Iterable[Subject]) -> protocol.Blame:
        stage = (self.changes and locator.changed_function(self.changes, request["blamed"])) or locator.stage()
        places = locator.places_in(stage, neighbours) if request["wants_places"] else []
        workarounds = locator.workarounds_in(stage) if request["wants_workarounds"] else []
        self.coverage.take_new()  # None of it is the next case's.
        return {
            "stage": stage.name,
            "granularity": stage.granularity,
            "is_before_the_backend": stage.is_before_the_backend,
            "workarounds": workarounds,
            "culprit": locator.culprit,
            "location": [place._asdict() for place in places],
            "graphs": stage.graphs,
        }

    def save_code(self, request: protocol.SaveCode) -> protocol.Done:
        builds.save(request["to"])
        return {}

    def compare_code(self, request: protocol.CompareCode) -> protocol.Watched:
        self.changes = builds.Changes(request["with"])
        return {"watched": self.coverage.watch(self.changes.lines())}

    def describe_compiler(self, request: protocol.DescribeCompiler) -> protocol.CompilerDescription:
        return checked(protocol.CompilerDescription, self_description(request["target"]))

    def describe_library(self, _: protocol.Request) -> protocol.LibraryDescription:
        return checked(protocol.LibraryDescription, self.libraries[-1].description())

    def call_operator(self, request: protocol.CallOperator) -> protocol.OperatorOutcome | protocol.OperatorRaised:
        outcome = libraries.call_operator(request, any(library.uses_triton for library in self.libraries))
        if "raised" in outcome:
            return checked(protocol.OperatorRaised, outcome)
        return checked(protocol.OperatorOutcome, outcome)

    def harvest(self, _: protocol.Request) -> protocol.Harvest | protocol.CannotHarvest:
        found = harvest.harvested_calls()
        if "cannot" in found:
            return checked(protocol.CannotHarvest, found)
        harvested = checked(protocol.Harvest, found)
        self._give_notice(harvested["lacks"])
        return harvested

    def write_program(self, request: protocol.WriteProgram) -> protocol.Written:
        source, is_for_backends = write_program(request["seed"], request["backends_weight"])
        return {"source": source, "is_for_backends": is_for_backends}

    def has_triton(self, _: protocol.Request) -> protocol.HasTriton:
        return {"has_triton": simulation.is_available()}

    def form_of_pass(self, request: protocol.AboutAPass) -> protocol.FormOfPass:
        return {"is_inductors": FxPass(request["pass"]).adapted.is_inductors}

    def seeds_of_pass(self, request: protocol.AboutAPassAtAStage) -> protocol.SeedsOfPass:
        return checked(protocol.SeedsOfPass, SeedSearch(request["pass"], request["stage"]).run())

    def seeds_in_file(self, request: protocol.AboutAFile) -> protocol.Seeds:
        return {"seeds": guarded(request["file"], lambda: seed_files.seeds_in(request["file"]))}

    def import_file(self, request: protocol.Import) -> protocol.Candidates | Unusable:
        """A region may hold what a helper cannot, so the candidates with only its operators come along."""
        file, variation = self._file_of(request), request["variation"]
        in_use = file.apart(lambda program: {"paths": lifting.state_in_use(program)}, variation)
        if "paths" not in in_use:
            return _why_unusable(in_use)
        state, inlines = in_use["paths"], request["inlines_operators"]

        def traced(with_helpers: bool) -> dict[str, Any]:
            return file.apart(lambda program: importer.import_program(program, state, with_helpers, inlines), variation)

        found = traced(with_helpers=True)
        candidates = found.get("candidates", [])
        if not candidates or "\ndef " in candidates[0]["text"]:
            flat = traced(with_helpers=False)
            found = {**found, "candidates": candidates + flat.get("candidates", [])} if candidates else flat
        found = {**found, "state": state}
        return checked(protocol.Candidates, found) if "candidates" in found else _why_unusable(found)

    def plain_eager(self, request: protocol.PlainEager) -> protocol.Eager | Unusable:
        file = self._file_of(request)
        found = file.apart(lambda program: lifting.run_as_its_case(program, request["state"]), request["variation"])
        return checked(protocol.Eager, found) if "eager" in found else _why_unusable(found)

    def smaller(self, request: protocol.Smaller) -> protocol.Source:
        return {"source": reduction.smaller(self._file_of(request), request["step"], request["index"])}

    def spell_out(self, request: protocol.SpellOut) -> protocol.Source:
        return {"source": reduction.spelled_out(self._file_of(request), request["variation"], request["folder"])}

    def observe_a_side(self, request: protocol.AboutAProgram) -> Reply:
        return sides.answer(dict(request), self._file_of(request), self._compiler)


def _why_unusable(answer: Reply) -> Unusable:
    return checked(protocol.CannotKeep, answer) if "cannot_keep" in answer else checked(protocol.Failure, answer)


class Route(NamedTuple):
    request: type[Reply]
    handler: Callable[[Server, Any], Reply]
    works_without: Sequence[Interface] = ()  # Beyond those that the greeting has covered.


ROUTES = {
    "eager": Route(protocol.AboutACase, Server.eager),
    "check": Route(protocol.AboutACase, Server.check),
    "check_without_pass": Route(protocol.AboutACase, Server.check_without_pass),
    "check_all": Route(protocol.CheckAll, Server.check_all),
    "graphs": Route(protocol.AboutACase, Server.graphs),
    "locate": Route(protocol.Locate, Server.locate, [CURING]),
    "locate_program": Route(protocol.LocateProgram, Server.locate_program, [CURING]),
    "save_code": Route(protocol.SaveCode, Server.save_code),
    "compare_code": Route(protocol.CompareCode, Server.compare_code),
    "describe_compiler": Route(protocol.DescribeCompiler, Server.describe_compiler),
    "describe_library": Route(protocol.Request, Server.describe_library, [CUSTOM_OPERATORS, ALIASING_CHECKS]),
    "call_operator": Route(protocol.CallOperator, Server.call_operator),
    "harvest": Route(protocol.Request, Server.harvest),
    "write_program": Route(protocol.WriteProgram, Server.write_program),
    "has_triton": Route(protocol.Request, Server.has_triton),
    "form_of_pass": Route(protocol.AboutAPass, Server.form_of_pass),
    "seeds_of_pass": Route(protocol.AboutAPassAtAStage, Server.seeds_of_pass, [REPLACEMENTS]),
    "seeds_in_file": Route(protocol.AboutAFile, Server.seeds_in_file),
    "import": Route(protocol.Import, Server.import_file, [REGIONS, VERSION_COUNTERS]),
    "plain_eager": Route(protocol.PlainEager, Server.plain_eager),
    "smaller": Route(protocol.Smaller, Server.smaller),
    "spell_out": Route(protocol.SpellOut, Server.spell_out),
    "variations": Route(protocol.AboutAProgram, Server.observe_a_side),
    "observe_eager": Route(protocol.AboutAProgram, Server.observe_a_side),
    "observe_float64": Route(protocol.AboutAProgram, Server.observe_a_side),
    "first_divergence": Route(protocol.AboutAProgram, Server.observe_a_side),
    "observe_target": Route(protocol.AboutAProgram, Server.observe_a_side),
}


def serve(options: object, requests: TextIO, replies: TextIO) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    try:
        if release() < (2, 0):
            raise RuntimeError(f"PyTorch {torch.__version__} has no torch.compile")
        server = Server(checked(protocol.Options, options), requests, replies)
    except (BadUsage, BadProgram) as error:
        _send(replies, protocol.Failure(bad_usage=str(error)))
    except MissingInterface as error:
        _send(replies, protocol.Failure(missing_interface=str(error)))
    except Exception as error:
        _send(replies, protocol.Failure(cannot_start=describe(error)))
    else:
        server.run()
