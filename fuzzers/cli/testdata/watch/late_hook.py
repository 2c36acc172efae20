"""No guard covers a hook that is added after compiling, so only the whole function shows this."""

import torch

net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
compiled = torch.compile(net, backend="eager")
for step in range(30):
    if step == 20:
        net[0].register_forward_hook(lambda _module, _args, result: result + 5)
    compiled(torch.ones(4))
