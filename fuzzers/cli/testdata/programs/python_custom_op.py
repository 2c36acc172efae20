"""An operator that writes to `b` without saying so."""

import torch


@torch.library.custom_op("mine::bump_both", mutates_args=("a",))
def bump_both(a: torch.Tensor, b: torch.Tensor) -> None:
    a.add_(1)
    b.add_(1)


def fn(a, b):
    bump_both(a, b)


def calls():
    return [(torch.zeros(2), torch.zeros(2))]
