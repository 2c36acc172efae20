"""Two steps of training a ResNet, with its backward and its optimizer inside the compiled function."""

from typing import Any

import torch
from transformers import ResNetConfig, ResNetForImageClassification

config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic", num_labels=5)
model = ResNetForImageClassification(config).train()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)


def fn(images: torch.Tensor, labels: torch.Tensor) -> Any:
    optimizer.zero_grad()
    loss = model(images, labels=labels).loss
    loss.backward()
    optimizer.step()
    return loss.detach()


def calls() -> list[tuple[Any, ...]]:
    return [(torch.randn(4, 3, 32, 32), torch.randint(5, (4,))) for _ in range(2)]
