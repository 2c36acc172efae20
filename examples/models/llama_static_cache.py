"""Llama with a static KV cache: a prompt, and then three tokens, one at a time."""

from typing import Any

import torch
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

config = LlamaConfig(
    vocab_size=97,
    hidden_size=32,
    intermediate_size=64,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
)
model = LlamaForCausalLM(config).eval()


def fn(tokens: torch.Tensor, cache: Any) -> Any:
    with torch.no_grad():
        return model(tokens, past_key_values=cache, use_cache=True).logits


def calls() -> list[tuple[Any, ...]]:
    cache = StaticCache(config=config, max_cache_len=16)
    return [(torch.randint(97, (2, length)), cache) for length in (5, 1, 1, 1)]
