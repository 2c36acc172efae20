import ast
import posixpath

import pytest

from .sources import SOURCES

# Each imports only those before it.
LAYERS = [
    "_torch_internals.py",
    "_command.py",
    "_program",
    "_observe",
    "_triton",
    "_to_case",
    "_shadow",
    "_passes",
    "_generate",
    "_compilers",
    "_locate",
    "_diverge",
    "_worker",
    "_watch",
    "api.py",
    "pytest_plugin.py",
    "__init__.py",
]
PASTED_INTO_SCRIPTS = ["_compilers/exported.py", "_passes/pass_forms.py", "_passes/pass_hooks.py"]


def imports_of(file, sources=SOURCES):
    """The package's files that it imports, also from inside a function."""
    found = set()
    for node in ast.walk(ast.parse(sources[file])):
        if isinstance(node, ast.ImportFrom) and node.level > 0:
            module = posixpath.join(file, *[".."] * node.level, *(node.module or "").split("."))
            for alias in node.names:
                paths = (f"{module}/{alias.name}.py", f"{module}/{alias.name}/__init__.py", f"{module}.py")
                candidates = map(posixpath.normpath, (*paths, f"{module}/__init__.py"))
                found.add(next(path for path in candidates if path in sources))
    return found


def files_on_or_above_a_cycle(sources):
    remaining = {file: imports_of(file, sources) for file in sources}
    while leaves := [file for file, imports in remaining.items() if not imports & remaining.keys()]:
        for file in leaves:
            del remaining[file]
    return sorted(remaining)


def test_there_is_no_import_cycle():
    assert files_on_or_above_a_cycle(SOURCES) == []


def test_a_planted_cycle_is_found():
    planted = {"a/x.py": "from . import y", "a/y.py": "def f():\n  from ..b import g", "b.py": "from .a.x import h"}
    assert files_on_or_above_a_cycle({**planted, "c.py": ""}) == sorted(planted)


def test_a_layer_imports_only_earlier_ones():
    def layer_of(file):
        return LAYERS.index(file.split("/")[0])

    upwards = [(file, other) for file in SOURCES for other in imports_of(file) if layer_of(other) > layer_of(file)]
    assert upwards == []


def test_no_module_imports_the_package_by_name():
    """A worker has it under another name."""
    for file, source in SOURCES.items():
        nodes = list(ast.walk(ast.parse(source)))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and node.level == 0]
        assert "stridefuzz" not in [name.split(".")[0] for name in names], file


@pytest.mark.parametrize("file", PASTED_INTO_SCRIPTS)
def test_what_is_pasted_into_scripts_imports_nothing_of_ours(file):
    assert imports_of(file) == set()


def test_the_syntax_is_that_of_the_oldest_python():
    for file, source in SOURCES.items():
        assert ast.parse(source, file, feature_version=(3, 8)).body
