import torch


def fn(x):
    h = x + 1
    y = h + 1
    torch._dynamo.graph_break()
    h.register_hook(torch.sin)
    return y, h


def calls():
    return [(torch.tensor([1.0], requires_grad=True),)]
