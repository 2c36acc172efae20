import ast
import itertools

import pytest
from stridefuzz._worker import reduction
from stridefuzz._worker.isolation import ProgramFile

PROGRAM = """\
import torch


def fn(x, unused):
    größe = 8; y = x.sin()  # Kept as written.
    with torch.no_grad():
        x.add_(größe)
    return y * 2, x


def calls():
    return [(torch.ones(8), 0), (torch.ones(4), 1)]
"""
FILE = ProgramFile(PROGRAM, "program.py", "cpu")


def candidates_of(step):
    return list(itertools.takewhile(bool, (reduction.smaller(FILE, step, index) for index in itertools.count())))


@pytest.mark.parametrize(
    ("step", "edits"),
    [
        (
            reduction._return_earlier,
            {PROGRAM[PROGRAM.index("y = x") : PROGRAM.index("\n\n\ndef calls")]: "return x.sin()"},
        ),
        (reduction._remove_statements, {"x.add_(größe)": "pass"}),
        (reduction._unwrap_blocks, {"with torch.no_grad():\n        ": ""}),
        (reduction._remove_parameters, {", unused": "", ", 0)": ",)", ", 1)": ",)"}),
        (reduction._remove_items, {", (torch.ones(4), 1)": ""}),
        (reduction._bypass_operations, {"x.sin()": "x"}),
        (reduction._shrink_numbers, {"8": "4"}),
    ],
)
def test_each_step_makes_its_edit_and_leaves_the_rest(step, edits):
    expected = PROGRAM
    for old, new in edits.items():
        expected = expected.replace(old, new)
    assert expected in candidates_of(reduction.TEXT_STEPS.index(step))


def test_no_candidate_loses_a_name_that_it_needs():
    for step in range(len(reduction.TEXT_STEPS)):
        for text in candidates_of(step):
            assert ast.parse(text).body
            assert "def fn(" in text and "def calls(" in text
            assert "add_(größe)" not in text or "größe =" in text


def test_the_steps_end():
    assert reduction.smaller(FILE, len(reduction.TEXT_STEPS), 0) is None


def test_calls_and_submodules_can_be_taken_away(program_of):
    program = program_of("""
        fn = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Tanh())
        def calls(): return [(torch.ones(1),), (torch.ones(2),)]
    """)
    assert reduction._lines_that_remove_parts(program) == ["del made[1]", "del made[0]", "del fn[1]", "del fn[0]"]


def test_a_program_that_is_saved_elsewhere_finds_its_helpers(tmp_path):
    (tmp_path / "helper.py").touch()
    file = ProgramFile("import os\r\nimport helper\r\n", str(tmp_path / "program.py"), "cpu")
    assert reduction.spelled_out(file, "# More.\n", str(tmp_path)) == "import os\nimport helper\n# More.\n"
    assert reduction.spelled_out(file, "", "elsewhere").splitlines() == [
        "import os",
        f'__import__("sys").path.append({str(tmp_path)!r})',
        "import helper",
    ]
