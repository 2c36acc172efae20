"""Runs a script or a module as `python` would, with nothing of the worker's set up."""

from __future__ import annotations

import os
import runpy
import sys
import warnings


def _run(name: str) -> None:
    try:
        if name.endswith(".py"):
            sys.path.insert(0, os.path.dirname(name))
            runpy.run_path(name, run_name="__main__")
        else:
            warnings.filterwarnings("ignore", module="runpy")  # That torch has imported the module already.
            runpy.run_module(name, run_name="__main__")
    except Exception as error:
        trace = error.__traceback__
        while trace is not None and trace.tb_frame.f_code.co_filename != name:
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)


def run_script(name: str) -> int:
    """`name` is a file that ends in .py, or a module. Returns the exit status."""
    sys.argv = [name]
    try:
        _run(name)
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    return 0
