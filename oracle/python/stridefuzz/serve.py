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

from . import harvest, importer, libraries, lifting, observe, reduction, sides
from .compiler import Compiler
from .coverage import Coverage
from .errors import describe
from .isolation import ProgramFile
from .kernels import KernelBatch, NotBuilt
from .program import BadProgram, Program, load
from .settings import BadUsage


class Server:
    def __init__(self, options: dict[str, Any], requests: TextIO, replies: TextIO) -> None:
        self.requests = requests
        self.replies = replies
        self.device = options["device"]
        self.libraries = [libraries.Library(name) for name in options["libraries"]]
        self.compiler = Compiler(options) if options["backend"] else None
        if self.compiler is not None:
            self.compiler.prove()
        self.coverage = Coverage(options["hunting"], options["pass"].rpartition(":")[0])
        self._numbers = itertools.count()
        self._loaded: list[str] = []

    def load_case(self, source: str, file: str) -> Program:
        """Each gets a new name, since Dynamo remembers the module that a name has once had."""
        self._loaded.append(f"stridefuzz_case{next(self._numbers)}")
        return load(source, file, self.device, self._loaded[-1])

    def send(self, **message: object) -> None:
        self.replies.write(json.dumps(message) + "\n")
        self.replies.flush()

    def run(self) -> None:
        device = torch.cuda.get_device_name(self.device) if self.device.startswith("cuda") else self.device
        self.send(torch=str(torch.__version__), python=platform.python_version(), device=device)
        for line in self.requests:
            request = json.loads(line)
            try:
                self.handle(request)
            except BadProgram as error:
                self.send(bad_program=str(error))
            except Exception as error:
                self.send(internal_error=describe(error))
            while self._loaded:
                sys.modules.pop(self._loaded.pop(), None)

    def handle(self, request: dict[str, Any]) -> None:
        action = request["do"]
        if action == "check_all":
            self.check_all(request["sources"], request["file"])
        elif action == "describe_library":
            self.send(**self.libraries[-1].description())
        elif action == "harvest":
            self.send(**harvest.harvested_calls())
        elif action == "call_operator":
            self.send(**libraries.call_operator(request))
        elif hasattr(self, "do_" + action):
            getattr(self, "do_" + action)(self.load_case(request["source"], request["file"]))
        else:
            self.send(**self.about_a_file(request, ProgramFile(request["source"], request["file"], self.device)))

    def about_a_file(self, request: dict[str, Any], file: ProgramFile) -> dict[str, Any]:
        if request["do"] == "import":
            return self.import_file(file, request["variation"])
        if request["do"] == "plain_eager":
            return file.apart(
                lambda program: {"eager": lifting.LiftingObserver(program, request["state"]).run()},
                request["variation"],
            )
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
        trial = self.compiler.run(program, eager, with_pass)
        self.send(coverage=self.coverage.take_new(), **self.compiler.answer(trial))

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
                            "coverage": coverage[index],
                            **self.compiler.answer(trial),
                        }
                    del trials[index]
                coverage[index] += self.coverage.take_new()
            if trials and not kernels.build():
                break
        self.send(answers=answers)

    def do_bisect(self, program: Program) -> None:
        """The harness says of each trial whether it passes."""
        compiler = self.compiler
        assert compiler is not None
        eager = observe.eager_run(program)
        self.send(eager=eager)

        def passes() -> bool:
            self.send(target=compiler.run(program, eager).calls)
            return bool(json.loads(self.requests.readline()))

        self.send(culprit=compiler.bisect(passes))


def serve(options: dict[str, Any], requests: TextIO, replies: TextIO) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    try:
        if tuple(int(part) for part in torch.__version__.split(".")[:2]) < (2, 0):
            raise RuntimeError(f"PyTorch {torch.__version__} has no torch.compile")
        server = Server(options, requests, replies)
    except BadUsage as error:
        replies.write(json.dumps({"bad_usage": str(error)}) + "\n")
    except Exception as error:
        replies.write(json.dumps({"cannot_start": describe(error)}) + "\n")
    else:
        server.run()
    replies.flush()
