import ast
import fnmatch
import re
import subprocess
import sys

import pytest
import torch
from stridefuzz import _torch_internals as internals
from stridefuzz._torch_internals import Interface, MissingInterface, lacking

from .sources import PACKAGE, SOURCES

INTERFACES = {name: value for name, value in vars(internals).items() if isinstance(value, Interface)}
PRIVATE_NAME = re.compile(r"\btorch(\.\w+)*\._(?!_)\w*|\bfrom torch[\w.]* import (\w+, )*_(?!_)\w*")
MAY_NAME_THEM = [
    "_torch_internals.py",
    # These are pasted into scripts.
    "_compilers/exported.py",
    "_compilers/adapter_*.py",
    "_passes/pass_forms.py",
    "_passes/pass_hooks.py",
    # These have the text of programs.
    "_generate/definitions.py",
    "_generate/*_templates.py",
    # These observe a user's program.
    "api.py",
    "_observe/*",
    "_shadow/*",
    "_program/program.py",
    "_program/state.py",
    "_program/really_eager.py",
    "_worker/sides.py",
    "_worker/in_process.py",
    "_watch/sitecustomize.py",
    "_worker/isolation.py",
]

needs_a_complete_release = pytest.mark.skipif(
    internals.release() < internals.COMPLETE_SINCE, reason="this PyTorch is older than some interfaces"
)


@needs_a_complete_release
@pytest.mark.parametrize("name", sorted(INTERFACES.keys() - {"OP_DB", "MODULE_DB"}))
def test_this_pytorch_has_the_interface(name):
    assert INTERFACES[name].missing() == []


@needs_a_complete_release
def test_this_pytorch_has_its_database_of_operators():
    """In another process, since loading it changes PyTorch's settings."""
    script = "from stridefuzz._torch_internals import *; print(min(len(load_op_db()), len(MODULE_DB.entries)))"
    assert int(subprocess.check_output([sys.executable, "-B", "-c", script], cwd=PACKAGE.parent)) > 50


def test_no_other_module_has_a_private_name():
    others = [file for file in SOURCES if not any(fnmatch.fnmatch(file, allowed) for allowed in MAY_NAME_THEM)]
    assert [(file, found[0]) for file in others for found in PRIVATE_NAME.finditer(SOURCES[file])] == []


@pytest.mark.parametrize(
    "text", ["torch._dynamo.reset()", "torch.utils._pytree", 'f"torch._{name}"', "from torch import Tensor, _C"]
)
def test_a_planted_private_name_is_found(text):
    assert PRIVATE_NAME.search(text)


def test_each_name_that_is_used_is_declared():
    """mypy cannot tell, since an interface looks its names up as they are used."""
    uses = []
    for source in SOURCES.values():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Attribute):
                uses.append((getattr(node.value, "id", getattr(node.value, "attr", "")), node.attr))
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
                takes_a_name = node.func.attr in ("find", "patch", "wrap", "replace_for_good")
                if takes_a_name and isinstance(node.args[0], ast.Constant):
                    uses.append((getattr(node.func.value, "id", ""), str(node.args[0].value)))
    known = {name: {*interface.paths, *dir(interface)} for name, interface in INTERFACES.items()}
    assert ("DYNAMO", "reset") in uses
    assert [(owner, name) for owner, name in uses if owner in known and name not in known[owner]] == []


def test_a_missing_name_is_loud_and_says_what_is_lost():
    interface = Interface("nothing is added", add="torch:add", gone="torch.nowhere:thing", moved="torch:no torch:mul")
    assert (interface.add, interface.moved) == (torch.add, torch.mul)
    sentence = f"PyTorch {torch.__version__} lacks torch.nowhere.thing, so nothing is added"
    assert lacking([interface, Interface("", add="torch:add")]) == [sentence]
    with pytest.raises(MissingInterface, match=re.escape(sentence)):
        getattr(interface, "gone", None)
    with pytest.raises(MissingInterface):
        interface.patch("gone", None)


def test_only_a_release_that_should_have_a_name_has_lost_it(monkeypatch):
    interface = Interface("", gone="torch:nothing")
    monkeypatch.setattr(torch, "__version__", "2.4.1")
    assert not interface.has_gone()
    monkeypatch.setattr(torch, "__version__", "2.100.0a0+git")
    assert interface.has_gone()


def test_a_wrapper_gets_the_original_and_is_taken_off():
    with Interface("", numel="torch:numel").wrap("numel", lambda numel, tensor: numel(tensor) + 1):
        assert torch.numel(torch.ones(2)) == 3
    assert torch.numel(torch.ones(2)) == 2
