import pytest
import torch
from stridefuzz._program.graphs import as_program
from stridefuzz._program.program import BadProgram, load

GRAPH = """\
class <lambda>(torch.nn.Module):
    def forward(self, x: "f32[2, 3][1, 2]cpu", index: "i64[2]"):
        picked = torch.ops.aten.index_select.default(x, 0, index)
        return (picked,)
"""


def loaded(text):
    return load(as_program(text), "<log>", "cpu")


@pytest.mark.parametrize("source", ["def fn(x): return x\ndef calls(): return []", "Nothing but words."])
def test_what_is_no_graph_stays(source):
    assert as_program(source) == source


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "[rank0]:I1227 05:41:38.847000 99 torch/x.py:30] [0/0] [__aot_graphs] ",
        "job\tstep\t2025-01-02T03:04:05.6Z \x1b[33m",
    ],
)
def test_a_graph_in_a_log_runs_on_inputs_from_its_annotations(prefix):
    log = "".join(prefix + line for line in f"TRACED GRAPH\n{GRAPH}The end.\n".splitlines(keepends=True))
    program = loaded(log)
    [(x, index)] = program.calls()
    assert (x.dtype, x.shape, x.stride(), index.dtype) == (torch.float32, (2, 3), (1, 2), torch.int64)
    assert torch.equal(program.fn(x, index)[0], x[index])
    assert "index_select" in as_program(log).splitlines()[3]
    assert not program.dynamic


def test_each_symbol_gets_a_size_of_its_own():
    program = loaded(GRAPH.replace('x: "f32[2, 3][1, 2]cpu"', 'n: "Sym(s0)", x: "bf16[s0, s1]"'))
    [(n, x, _)] = program.calls()
    assert x.dtype == torch.bfloat16
    assert n == x.shape[0] != x.shape[1]
    assert program.dynamic


def test_each_graph_gets_a_call():
    program = loaded(GRAPH + GRAPH.replace("(picked,)", "(picked.sum(),)"))
    assert [program.fn(*call)[0].dim() for call in program.calls()] == [2, 0]


def test_only_sizes_from_data_turn_capturing_on():
    assert "capture_scalar_outputs = True" in as_program(GRAPH.replace("picked =", 'picked: "f32[u0]" ='))
    assert "capture_scalar_outputs" not in as_program(GRAPH)


@pytest.mark.parametrize(("annotation", "said"), [("", "index needs an annotation"), (': "q7[2]"', "unknown dtype q7")])
def test_an_input_that_cannot_be_made_is_named(annotation, said):
    with pytest.raises(BadProgram, match=said):
        as_program(GRAPH.replace(': "i64[2]"', annotation))
