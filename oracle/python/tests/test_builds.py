import gc
import sys
from typing import Any, Dict

import pytest
from stridefuzz._passes import builds

pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="builds are compared from Python 3.11 on")

OLD = """
def same(x):
    return x

def outer(x):
    def inner(y):
        y += 1
        return y
    return inner(x)
"""
FOLDER = "/pretended/torch/"


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Takes the new text of a file that was OLD, and gives its names and its changes."""
    monkeypatch.setattr(builds, "TORCH", FOLDER)

    def loaded(text):
        names: Dict[str, Any] = {}
        exec(compile(text, f"{FOLDER}{tmp_path.name}.py", "exec"), names)
        return names

    def compared(new):
        old = loaded(OLD)
        builds.save(str(tmp_path / "code"))
        old.clear()
        return loaded(new), builds.Changes(str(tmp_path / "code"))

    yield compared
    gc.unfreeze()


def test_code_that_has_only_moved_is_no_change(compare):
    assert compare("\n# A comment.\n" + OLD)[1].all == []


def test_a_change_is_that_of_the_innermost_function_and_can_be_put_back(compare):
    names, changes = compare(OLD.replace("y += 1", "y += 2"))
    [change] = changes.all
    assert change.place.function == "outer.inner"
    assert [line for _, line in changes.lines()] == [7]
    assert builds.is_one_edit(change)
    with changes.reverted(changes.revertible(first=lambda _: False)):
        assert names["outer"](0) == 1
    assert names["outer"](0) == 2


def test_a_new_function_is_watched_but_has_nothing_to_go_back_to(compare):
    _, changes = compare(OLD + "def added():\n    return 1\n")
    assert [line for _, line in changes.lines()] == [11]
    assert changes.revertible(first=lambda _: False) == []


def test_the_code_of_another_python_is_not_read(tmp_path):
    (tmp_path / "code").write_bytes(b"\0\0\r\nnot for this Python")
    assert builds.Changes(str(tmp_path / "code")).all == []
