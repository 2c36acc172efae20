"""GPT-2 in training, with dropout and tied embeddings."""

from typing import Any

import torch
from transformers import GPT2Config, GPT2LMHeadModel

model = GPT2LMHeadModel(GPT2Config(vocab_size=97, n_positions=16, n_embd=32, n_layer=1, n_head=4)).train()


def fn(tokens: torch.Tensor) -> Any:
    return model(tokens, labels=tokens, use_cache=False)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randint(97, (2, 7)),)]
