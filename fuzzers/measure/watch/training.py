"""`training.py BACKEND` trains a transformer of 3 million parameters for 200 steps."""

import sys

import torch
from torch import nn

WIDTH, WORDS = 256, 512

torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0.0, batch_first=True)
model = nn.Sequential(nn.Embedding(WORDS, WIDTH), nn.TransformerEncoder(layer, 4), nn.Linear(WIDTH, WORDS))
optimizer = torch.optim.AdamW(model.parameters())


def loss_of(tokens: torch.Tensor) -> torch.Tensor:
    return nn.functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())


compiled = torch.compile(loss_of, backend=sys.argv[1])
for _ in range(200):
    compiled(torch.randint(WORDS, (8, 65))).backward()
    optimizer.step()
    optimizer.zero_grad()
