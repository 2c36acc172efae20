import textwrap

import pytest
from stridefuzz._program.program import load


@pytest.fixture
def program_of():
    """Loads a program from indented text, as a case if its file begins with "<"."""
    return lambda text, file="<test>": load("import torch\n" + textwrap.dedent(text), file, "cpu")


@pytest.fixture
def remove(monkeypatch):
    """Makes one name of an interface missing, as a release would that has renamed it."""
    return lambda interface, name: monkeypatch.setitem(
        interface.paths, name, interface.paths[name].split()[0] + "_gone"
    )


@pytest.fixture
def options():
    return {
        "backend": "eager",
        "adapter": "",
        "device": "cpu",
        "compiled_autograd": False,
        "libraries": [],
        "pass": "",
        "stage": "",
        "hunting": False,
        "mode": "",
        "options": [],
    }
