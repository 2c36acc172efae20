"""Finds the program that belongs to this package."""

from __future__ import annotations

import os
import shutil
import sysconfig


def find_stridefuzz() -> str:
    folders = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]
    program = shutil.which("stridefuzz", path=os.pathsep.join(folders))
    if program is None:
        raise FileNotFoundError("the program stridefuzz is neither beside this Python nor on the PATH")
    return program
