"""Answers the harness, one line of JSON at a time."""

from __future__ import annotations

import contextlib
import itertools
import json
import platform
import sys
import warnings
from typing import Any, TextIO

import torch

from .._compilers.adapters import AdapterCompiler, self_description
from .._compilers.compiler import Compiler
from .._compilers.kernels import KernelBatch, NotBuilt
from .._compilers.settings import compute_in_full_precision
from .._locate import locate
from .._locate.coverage import Coverage
from .._observe import observe
from .._observe.errors import describe
from .._passes import builds, libraries
from .._passes.fx_pass import FxPass
from .._passes.pass_seeds import SeedSearch
from .._passes.pass_survey import Survey
from .._program.program import BadProgram, BadUsage, Program, guarded, load
from .._to_case import harvest, importer, lifting, seed_files
from . import reduction, sides
from .isolation import ProgramFile


class Server:
    def __init__(self, options: dict[str, Any], requests: TextIO, replies: TextIO) -> None:
        self.requests = requests
        self.replies = replies
        self.device = options["device"]
        self.libraries = [libraries.Library(name) for name in options["libraries"]]
        make_compiler = AdapterCompiler if options["adapter"] else Compiler
        self.compiler = make_compiler(options) if options["backend"] or options["adapter"] else None
        if self.compiler is not None:
            self.compiler.prove()
        self.coverage = Coverage(options["hunting"])
        self.changes: builds.Changes | None = None  # From a baseline build.
        self._numbers = itertools.count()
        self._loaded: list[str] = []

    def load_case(self, source: str, file: str) -> Program:
        """Each gets a new name, since Dynamo remembers the module that a name has once had."""
        if self.device != "cpu":
            compute_in_full_precision()
        self._loaded.append(f"stridefuzz_case{next(self._numbers)}")
        return load(source, file, self.device, self._loaded[-1])

    def send(self, **message: object) -> None:
        self.replies.write(json.dumps(message, ensure_ascii=False) + "\n")
        self.replies.flush()

    def run(self) -> None:
        device = torch.cuda.get_device_name(self.device) if self.device.startswith("cuda") else self.device
        gated = self.compiler and self.compiler.fx_pass
        watched = self.coverage.watch(Survey(gated.spec, gated.adapted.instances).lines()) if gated else []
        versions = [*(self.compiler.versions() if self.compiler else []), f"PyTorch {torch.__version__}"]
        self.send(
            release=f"{', '.join(versions)} on Python {platform.python_version()}", device=device, watched=watched
        )
        for line in self.requests:
            request = json.loads(line)
            try:
                self.handle(request)
            except (BadProgram, BadUsage) as error:
                self.send(bad_program=str(error))
            except Exception as error:
                self.send(internal_error=describe(error, is_ours=True))
            while self._loaded:
                sys.modules.pop(self._loaded.pop(), None)

    def handle(self, request: dict[str, Any]) -> None:
        action = request["do"]
        if action == "check_all":
            self.check_all(request["sources"], request["file"])
        elif action == "describe_library":
            self.send(**self.libraries[-1].description())
        elif action == "describe_compiler":
            self.send(**self_description(request["target"]))
        elif action == "harvest":
            self.send(**harvest.harvested_calls())
        elif action == "call_operator":
            self.send(**libraries.call_operator(request))
        elif action == "locate":
            self.locate(request)
        elif action == "save_code":
            builds.save(request["to"])
            self.send()
        elif action == "compare_code":
            self.changes = builds.Changes(request["with"])
            self.send(watched=self.coverage.watch(self.changes.lines()))
        elif action == "form_of_pass":
            self.send(is_inductors=FxPass(request["pass"]).adapted.is_inductors)
        elif action == "seeds_of_pass":
            self.send(**SeedSearch(request["pass"], request["stage"]).run())
        elif action == "seeds_in_file":
            self.send(seeds=guarded(request["file"], lambda: seed_files.seeds_in(request["file"])))
        elif hasattr(self, "do_" + action):
            getattr(self, "do_" + action)(self.load_case(request["source"], request["file"]))
        else:
            self.send(**self.about_a_file(request, ProgramFile(request["source"], request["file"], self.device)))

    def about_a_file(self, request: dict[str, Any], file: ProgramFile) -> dict[str, Any]:
        if request["do"] == "import":
            return self.import_file(file, request["variation"])
        if request["do"] == "plain_eager":
            return file.apart(lambda program: lifting.run_as_its_case(program, request["state"]), request["variation"])
        if request["do"] == "smaller":
            return {"source": reduction.smaller(file, request["step"], request["index"])}
        if request["do"] == "spell_out":
            return {"source": reduction.spelled_out(file, request["variation"], request["folder"])}
        return sides.answer(request, file, self.compiler)

    @staticmethod
    def import_file(file: ProgramFile, variation: Any) -> dict[str, Any]:
        """A region may hold what a helper cannot, so the candidates with only its operators come along."""
        in_use = file.apart(lambda program: {"paths": lifting.state_in_use(program)}, variation)
        if "paths" not in in_use:
            return in_use  # It says what is wrong with the file.
        state = in_use["paths"]
        whole = file.apart(lambda program: importer.import_program(program, state, with_helpers=True), variation)
        candidates = whole.get("candidates", [])
        if candidates and "\ndef " not in candidates[0]["text"]:
            return {**whole, "state": state}
        flat = file.apart(lambda program: importer.import_program(program, state, with_helpers=False), variation)
        if not candidates:
            return {**flat, "state": state}
        return {**whole, "candidates": candidates + flat.get("candidates", []), "state": state}

    def do_eager(self, program: Program) -> None:
        self.send(eager=observe.eager_run(program))

    def do_check_without_pass(self, program: Program) -> None:
        self.do_check(program, with_pass=False)

    def do_check(self, program: Program, with_pass: bool = True) -> None:
        """Two replies, so that a crash is known to be the target's."""
        assert self.compiler is not None
        eager = observe.eager_run(program)
        self.send(eager=eager)
        trial = (self.compiler.run if with_pass else self.compiler.run_as_a_baseline)(program, eager)
        self.send(**self.coverage.report(self.coverage.take_new()), **self.compiler.answer(trial))

    def check_all(self, sources: list[str], file: str) -> None:
        """Each program runs until it needs a kernel. Then all those are built, and the programs go on."""
        assert self.compiler is not None
        torch._dynamo.reset()
        answers: list[dict[str, object] | None] = [None] * len(sources)
        coverage: list[list[int]] = [[] for _ in sources]
        trials = {}
        for index, source in enumerate(sources):
            with contextlib.suppress(BadProgram):
                program = self.load_case(source, f"{file}{index}")
                if not program.warms_the_cache:  # That resets what all the others have compiled.
                    trials[index] = self.compiler.begin(program, observe.eager_run(program))
        kernels = KernelBatch()
        while trials:
            for index, trial in list(trials.items()):
                with kernels.deferring(), contextlib.suppress(NotBuilt):
                    with contextlib.suppress(BadProgram):
                        trial.advance()
                        answers[index] = {
                            "eager": trial.eager,
                            **self.compiler.answer(trial),
                        }
                    del trials[index]
                coverage[index] += self.coverage.take_new()
            if trials and not kernels.build():
                break
        self.send(answers=[a and {**a, **self.coverage.report(reached)} for a, reached in zip(answers, coverage)])

    def do_graphs(self, program: Program) -> None:
        assert self.compiler is not None
        self.send(graphs=locate.graphs_of(self.compiler, program))

    def locate(self, request: dict[str, Any]) -> None:
        """The harness says of each trial whether it fails in the same way."""
        assert self.compiler is not None
        program = self.load_case(request["source"], request["file"])
        eager = observe.eager_run(program)
        self.send(eager=eager)

        def judge(calls: list[observe.Observation]) -> str:
            self.send(target=calls)
            return str(json.loads(self.requests.readline()))

        locator = locate.Locator(self.compiler, program, eager, judge)
        stage = (self.changes and locator.changed_function(self.changes, request["blamed"])) or locator.stage()
        neighbours = [self.load_case(source, request["file"]) for source in request["neighbours"]]
        places = locator.places_in(stage, neighbours) if request["wants_places"] else []
        self.send(
            stage=stage.name,
            grain=stage.grain,
            is_before_the_backend=stage.is_before_the_backend,
            cures=locator.cures_in(stage) if request["wants_cures"] else [],
            location=[place._asdict() for place in places],
            graphs=stage.graphs,
        )
        self.coverage.take_new()  # None of it is the next case's.


def serve(options: dict[str, Any], requests: TextIO, replies: TextIO) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    try:
        if tuple(int(part) for part in torch.__version__.split(".")[:2]) < (2, 0):
            raise RuntimeError(f"PyTorch {torch.__version__} has no torch.compile")
        server = Server(options, requests, replies)
    except (BadUsage, BadProgram) as error:
        replies.write(json.dumps({"bad_usage": str(error)}, ensure_ascii=False) + "\n")
    except Exception as error:
        replies.write(json.dumps({"cannot_start": describe(error)}, ensure_ascii=False) + "\n")
    else:
        server.run()
    replies.flush()
