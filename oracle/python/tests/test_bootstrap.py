import importlib
import inspect
import sys

import pytest
from stridefuzz._worker.bootstrap import PACKAGE, SentModules

from .sources import SOURCES


@pytest.fixture
def send(monkeypatch):
    yield lambda sources: monkeypatch.setattr(sys, "meta_path", [SentModules(sources), *sys.meta_path])
    for name in [name for name in sys.modules if name.split(".")[0] == PACKAGE]:
        del sys.modules[name]


def test_sub_packages_import_each_other(send):
    top = "def double(x):\n    return 2 * x\n"
    send(
        {
            "top.py": top,
            "a/__init__.py": "ONE = 1",
            "a/b.py": "from . import ONE\nfrom ..top import double\nTWO = double(ONE)",
        }
    )
    module = importlib.import_module(f"{PACKAGE}.a.b")
    assert module.TWO == 2
    assert inspect.getfile(module.double) == f"<{PACKAGE}.top>"
    assert SentModules({"top.py": top}).get_source(f"{PACKAGE}.top") == top
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(f"{PACKAGE}.a.absent")


def test_the_public_half_is_not_run(send):
    send({"__init__.py": "raise SystemExit", "a.py": "ONE = 1"})
    assert importlib.import_module(f"{PACKAGE}.a").ONE == 1


def test_the_real_worker_loads_from_text(send):
    send(SOURCES)
    assert (
        importlib.import_module(f"{PACKAGE}._worker.warm_up")
        .serve.ROUTES["check"]
        .handler.__module__.startswith(PACKAGE)
    )
