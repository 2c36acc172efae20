"""After pytorch/pytorch#196577. An optional pattern forgets the scale of a product."""

import torch
import torch._inductor.config

torch._inductor.config.post_grad_fusion_options = {"decompose_mm_pass": {}}


def fn(x, w):
    return torch.addmm(w, x, w, alpha=2)


def calls():
    return [(torch.ones(1, 1), torch.ones(1, 24))]
