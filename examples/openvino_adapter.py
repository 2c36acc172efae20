"""An adapter for OpenVINO: stridefuzz fuzz --target python:openvino_adapter.py:OpenVino"""

import os
from typing import Any

import torch

os.environ["CI"] = "true"  # That switches OpenVINO's telemetry off.


class OpenVino:
    devices = ("cpu",)
    needs = ("openvino",)
    declines = ("complex", "half-precision", "float64", "custom-op")
    unsupported = (r"No conversion rule found for operations?: (aten\.\w+)",)

    def __call__(self, program: Any) -> Any:
        import openvino

        model = openvino.convert_model(program.run_decompositions())
        compiled = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return lambda *inputs: [torch.tensor(out) for out in compiled([t.numpy() for t in inputs]).to_tuple()]
