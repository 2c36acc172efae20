"""Finds the program that belongs to this package."""

from __future__ import annotations

import os
import shutil
import sysconfig

PROGRAM = "STRIDEFUZZ_PROGRAM"  # `stridefuzz watch` names itself in this variable.
NOT_WATCHED = "STRIDEFUZZ_NOT_WATCHED"  # While this one is set, what is compiled is a check of our own.


def find_stridefuzz() -> str:
    folders = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]
    program = os.environ.get(PROGRAM) or shutil.which("stridefuzz", path=os.pathsep.join(folders))
    if program is None:
        raise FileNotFoundError("the program stridefuzz is neither beside this Python nor on the PATH")
    return program
