"""torch.export, then the decompositions to Core ATen, then a save and a load."""

import io
from typing import Any

import torch


class Adapter:
    promises = ("input-writes", "state", "dynamic-sizes")
    last_stage = "saving and loading"

    def __call__(self, program: Any) -> Any:
        file = io.BytesIO()
        torch.export.save(program.run_decompositions(), file)
        file.seek(0)
        return torch.export.load(file).module()
