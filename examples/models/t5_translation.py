"""An encoder and a decoder of T5, with its loss."""

from typing import Any

import torch
from transformers import T5Config, T5ForConditionalGeneration

config = T5Config(vocab_size=97, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2, decoder_start_token_id=0)
model = T5ForConditionalGeneration(config).eval()


def fn(source: torch.Tensor, target: torch.Tensor) -> Any:
    return model(source, labels=target, use_cache=False).loss


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randint(97, (2, 6)), torch.randint(97, (2, 4)))]
