"""Two RMS norms in a row, as in a block of Llama."""

import torch
import torch.nn.functional as F


def fn(x, w):
    return F.rms_norm(F.linear(F.rms_norm(x, [16]), w), [16])


def calls():
    torch.manual_seed(0)
    return [(torch.randn(1, 16), torch.randn(16, 16) / 4)]
