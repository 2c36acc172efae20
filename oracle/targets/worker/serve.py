"""Answers the harness, one line of JSON at a time."""

from __future__ import annotations

import json
import platform
import warnings
from typing import Any, TextIO

import torch

from . import importer, observe
from .compiler import BadBackend, Compiler
from .coverage import Coverage
from .errors import describe
from .program import BadProgram, Program


class Server:
    def __init__(self, options: dict[str, Any], requests: TextIO, replies: TextIO) -> None:
        self.requests = requests
        self.replies = replies
        self.device = options["device"]
        for library in options["libraries"]:
            torch.ops.load_library(library)
        self.compiler = Compiler(options) if options["backend"] else None
        self.coverage = Coverage(options["hunting"], options["pass"].rpartition(":")[0])

    def send(self, **message: object) -> None:
        self.replies.write(json.dumps(message) + "\n")
        self.replies.flush()

    def run(self) -> None:
        device = torch.cuda.get_device_name(self.device) if self.device.startswith("cuda") else self.device
        self.send(torch=str(torch.__version__), python=platform.python_version(), device=device)
        for line in self.requests:
            request = json.loads(line)
            try:
                program = Program(request["source"], request["file"], self.device)
                getattr(self, "do_" + request["do"])(program)
            except BadProgram as error:
                self.send(bad_program=str(error))

    def do_eager(self, program: Program) -> None:
        self.send(eager=observe.eager_run(program))

    def do_import(self, program: Program) -> None:
        self.send(**importer.import_program(program))

    def do_check_without_pass(self, program: Program) -> None:
        self.do_check(program, with_pass=False)

    def do_check(self, program: Program, with_pass: bool = True) -> None:
        """Two replies, so that a crash is known to be the target's."""
        assert self.compiler is not None
        eager = observe.eager_run(program)
        self.send(eager=eager)
        target = self.compiler.run(program, eager, with_pass)
        self.send(target=target, coverage=self.coverage.take_new(), **self.compiler.counts())

    def do_bisect(self, program: Program) -> None:
        """The harness says of each trial whether it passes."""
        compiler = self.compiler
        assert compiler is not None
        eager = observe.eager_run(program)
        self.send(eager=eager)

        def passes() -> bool:
            self.send(target=compiler.run(program, eager))
            return bool(json.loads(self.requests.readline()))

        self.send(culprit=compiler.bisect(passes))


def serve(options: dict[str, Any], requests: TextIO, replies: TextIO) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    try:
        if tuple(int(part) for part in torch.__version__.split(".")[:2]) < (2, 0):
            raise RuntimeError(f"PyTorch {torch.__version__} has no torch.compile")
        server = Server(options, requests, replies)
    except BadBackend as error:
        replies.write(json.dumps({"bad_usage": str(error)}) + "\n")
    except Exception as error:
        replies.write(json.dumps({"cannot_start": describe(error)}) + "\n")
    else:
        server.run()
    replies.flush()
