"""A two-layer decoder with RMSNorm and a KV cache, over several tokens. It also imports, and runs on the engine."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# A case bounds rounding by the worst that can happen, which in float32 grows too wide over so many layers.
torch.set_default_dtype(torch.float64)

WIDTH, HEADS, CONTEXT, VOCABULARY = 16, 2, 6, 11


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH, bias=False)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))
        self.register_buffer("cache", torch.zeros(2, 1, HEADS, CONTEXT, WIDTH // HEADS))

    def forward(self, x: Tensor, position: Tensor) -> Tensor:
        query, key, value = self.qkv(self.attention_norm(x)).view(1, 1, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        self.cache[0].index_copy_(2, position, key)
        self.cache[1].index_copy_(2, position, value)
        seen = (torch.arange(CONTEXT) <= position).view(1, CONTEXT)
        attended = F.scaled_dot_product_attention(query, self.cache[0], self.cache[1], seen)
        x = x + self.out(attended.transpose(1, 2).reshape(1, 1, WIDTH))
        return x + self.mlp(self.mlp_norm(x))


embedding, layers, head = (
    nn.Embedding(VOCABULARY, WIDTH),
    nn.ModuleList([Layer(), Layer()]),
    nn.Linear(WIDTH, VOCABULARY),
)


@torch.no_grad()  # type: ignore[untyped-decorator]
def fn(token: Tensor, position: Tensor) -> Tensor:
    x = embedding(token)
    for layer in layers:
        x = layer(x, position)
    return head(x)


def calls() -> list[tuple[Tensor, Tensor]]:
    return [(torch.tensor([[token]]), torch.tensor([position])) for position, token in enumerate([3, 7, 1, 9])]
