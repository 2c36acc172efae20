import pytest
import torch
from stridefuzz._to_case.case_text import Block, CannotKeep, Text, constant, operator_name

X = Text.variable("x")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([None, True, (1, -0.0)], "[None, True, [1, -0.0]]"),
        (float("-inf"), "-inf"),
        (1 - 2j, "complex(1.0, -2.0)"),
        ('a "b"', '"a \\"b\\""'),
        (torch.bfloat16, "bfloat16"),
        (torch.channels_last, "channels_last"),
        (torch.device("meta"), "cpu"),
    ],
)
def test_constants(value, text):
    assert constant(value).text == text


def test_what_a_case_cannot_say_is_named():
    with pytest.raises(CannotKeep, match="of type slice"):
        constant([slice(1)])


def test_operator_names():
    operators = (torch.ops.aten.add.Tensor, torch.ops.aten.neg.default, torch.ops.prim.device.default)
    assert [operator_name(op) for op in operators] == ["add.Tensor", "neg", "prim::device"]


def test_only_what_is_used_or_writes_is_kept():
    block = Block("v")
    block.one("sin", block.one("cos", X))
    listed = block.one("neg", X)
    block.add("add_.Tensor", X, 1, pure=False, alpha=2)
    result = block.one("cat", [listed, X])
    assert block.text("fn(x):", [result]).splitlines() == [
        "fn(x):",
        "  v2 = neg(x)",
        "  add_.Tensor(x, 1, alpha=2)",
        "  v4 = cat([v2, x])",
        "  return v4",
    ]


def test_a_scope_is_opened_once_and_a_graph_break_is_kept():
    block = Block("v")
    block.scope = [Text("no_grad")]
    result = block.one("neg", block.one("neg", X))
    block.scope = []
    block.break_graph()
    block.one("sin", X)
    assert block.text("fn(x):", [result]).splitlines()[1:-1] == [
        "  with no_grad:",
        "    v0 = neg(x)",
        "    v1 = neg(v0)",
        "  sin(x) @graph_break",
    ]
