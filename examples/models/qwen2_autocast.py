"""Qwen2 under autocast to bfloat16. It returns the cache that it has made."""

from typing import Any

import torch
from transformers import Qwen2Config, Qwen2ForCausalLM

config = Qwen2Config(
    vocab_size=97,
    hidden_size=32,
    intermediate_size=64,
    num_hidden_layers=1,
    num_attention_heads=4,
    num_key_value_heads=2,
)
model = Qwen2ForCausalLM(config).eval()


def fn(tokens: torch.Tensor) -> Any:
    with torch.autocast("cpu", torch.bfloat16):
        return model(tokens, use_cache=True)


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randint(97, (2, 6)),)]
