"""`stridefuzz watch` puts a copy of this at the front of PYTHONPATH, beside the package under another name.

It loads nothing until the program itself has loaded Dynamo, and has any other sitecustomize run as before.
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

PACKAGE = "stridefuzz_watch"
HERE = os.path.dirname(os.path.abspath(__file__))


def _start() -> None:
    import json

    spec = importlib.machinery.PathFinder.find_spec(PACKAGE, [HERE])
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    with open(os.path.join(HERE, "settings.json"), encoding="utf-8") as file:
        settings = json.load(file)
    try:
        session = importlib.import_module(f"{PACKAGE}._watch.session").Session(**settings)
        sys.modules[PACKAGE].__dict__["hooks"] = session.install()
    except Exception as error:  # The program must run all the same.
        with open(os.path.join(settings["folder"], f"{os.getpid()}.error"), "w", encoding="utf-8") as file:
            file.write(f"{type(error).__name__}: {error}")


class _AfterDynamo(importlib.abc.MetaPathFinder):
    def find_spec(self, fullname: str, *_: Any, **__: Any) -> Any:
        if fullname != "torch._dynamo":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(fullname)
        load = spec.loader.exec_module

        def load_and_start(module: Any) -> None:
            load(module)
            sys.modules["torch"].__dict__["_dynamo"] = module  # Python does that only once this has returned.
            _start()

        spec.loader.exec_module = load_and_start
        return spec


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    if "STRIDEFUZZ_NOT_WATCHED" not in os.environ:
        sys.meta_path.insert(0, _AfterDynamo())
    _ours = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__) is None:
        sys.modules[__name__] = _ours
    else:
        importlib.import_module(__name__)
