"""BERT with a padding mask. Its result is a dataclass."""

from typing import Any

import torch
from transformers import BertConfig, BertModel

model = BertModel(
    BertConfig(vocab_size=97, hidden_size=32, num_hidden_layers=1, num_attention_heads=4, intermediate_size=64)
).eval()


def fn(tokens: torch.Tensor, mask: torch.Tensor) -> Any:
    return model(tokens, attention_mask=mask)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randint(97, (2, 6)), torch.tensor([[1] * 6, [1] * 4 + [0] * 2]))]
