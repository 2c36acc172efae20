import planted
import torch


def test_wrong():
    assert torch.compile(lambda x: torch.nn.functional.gelu(x), backend=planted.gelu)(torch.randn(4)).shape == (4,)


def test_right():
    assert torch.compile(lambda x: x.sin(), backend=planted.gelu)(torch.randn(4)).shape == (4,)
