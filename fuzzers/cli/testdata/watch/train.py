"""`train.py BACKEND [DROPOUT]` knows nothing of stridefuzz, and prints all that a check could disturb."""

import sys
import warnings

import planted
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.norm = nn.LayerNorm(16)
        self.up, self.act, self.down = nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16)
        self.drop = nn.Dropout(dropout)

    def forward(self, x):
        return x + self.drop(self.down(self.act(self.up(self.norm(x)))))


class Net(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.embed = nn.Embedding(50, 16)
        self.blocks = nn.ModuleList(Block(dropout) for _ in range(2))
        self.register_buffer("steps", torch.zeros(()))
        self.last = None

    def forward(self, tokens):
        self.steps += 1
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        self.last = x.detach()
        return x.softmax(-1).square().mean()


torch.manual_seed(0)
net = Net(float(sys.argv[2]) if len(sys.argv) > 2 else 0.0)
hook_calls = []
net.embed.weight.register_hook(lambda _: hook_calls.append(1))
compiled = torch.compile(net, backend=getattr(planted, sys.argv[1], sys.argv[1]))
optimizer = torch.optim.AdamW(net.parameters(), lr=0.01)
for _ in range(20):
    loss = compiled(torch.randint(50, (6, 5)))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    warnings.warn("shown once", stacklevel=1)
    print(loss.item().hex())
print(net.steps, net.last.sum(), len(hook_calls), torch.rand(1).item(), dict(torch._dynamo.utils.counters["stats"]))
