"""`plain.py PROGRAM BACKEND [--afresh]` makes the calls of a Python program, compiled, and compares nothing.

With `--afresh` each call is compiled again, as in a new process that finds the caches of the last.
"""

import runpy
import sys

import torch

program = runpy.run_path(sys.argv[1])
compiled = torch.compile(program["fn"], backend=sys.argv[2], dynamic=program.get("DYNAMIC"))
for args in program["calls"]():
    program.get("CALLER", lambda fn, *args: fn(*args))(compiled, *args)
    if "--afresh" in sys.argv:
        torch.compiler.reset()
