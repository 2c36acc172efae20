import pytest
import torch
from stridefuzz._program.variations import variations_of

PROGRAM = """
def fn(a, b): return a + b
def calls(): return [(torch.arange(24.0).view(2, 3, 4), torch.ones(2, 3, 4))]
"""


@pytest.fixture
def varied(program_of):
    """The program under the variation of that description."""

    def vary(description, source=PROGRAM):
        texts = dict(variations_of(program_of(source), 2000, seed=0))
        return program_of(source + texts[description])

    return vary


def test_a_seed_gives_the_same_distinct_variations(program_of):
    program = program_of(PROGRAM)
    found = variations_of(program, 30, seed=1)
    assert len(dict(found)) == 30
    assert found == variations_of(program, 30, seed=1) != variations_of(program, 30, seed=2)


def test_every_variation_is_a_program_that_runs(program_of):
    for description, text in variations_of(program_of(PROGRAM), 200, seed=0):
        program = program_of(PROGRAM + text)
        for number, call in enumerate(program.calls()):
            with program.context(number):
                assert program.fn(*call).shape[1:] == (3, 4), description


@pytest.mark.parametrize(
    ("layout", "strides", "offset"),
    [
        ("transposed in memory", (1, 2, 6), 0),
        ("with its channels last", (12, 1, 3), 0),
        ("with gaps between its elements", (24, 8, 2), 0),
        ("at an offset", (12, 4, 1), 24),
    ],
)
def test_a_layout_keeps_the_values(varied, layout, strides, offset):
    [(a, _)] = varied(f"a {layout}").calls()
    assert (a.stride(), a.storage_offset()) == (strides, offset)
    assert a.flatten().tolist() == list(range(24))


def test_overlapping_arguments_share_their_rows(varied):
    [(a, b)] = varied("a and b overlapping").calls()
    assert a[1].data_ptr() == b[0].data_ptr()


def test_a_late_change_leaves_the_first_call_alone(varied):
    first, second = varied("b the same tensor as a in a second call").calls()
    assert first[0] is not first[1]
    assert second[0] is second[1]


def test_a_late_mode_leaves_the_first_call_alone(varied):
    program = varied("under no_grad in a second call")
    for number, has_grad in enumerate([True, False]):
        with program.context(number):
            assert torch.is_grad_enabled() == has_grad


def test_a_tensor_in_a_keywords_list_is_found_and_stays_a_leaf(varied):
    source = "def fn(xs): return xs[0]\ndef calls(): return [{'xs': [torch.ones(2, requires_grad=True)]}]\n"
    [call] = varied("xs[0] at an offset", source).calls()
    assert call["xs"][0].storage_offset() == 2
    assert call["xs"][0].is_leaf and call["xs"][0].requires_grad
