"""How far a tensor lies from its shadow, as oracle/client/readings.cpp reads it."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._observe.measure import element_bytes
from .._observe.state_observer import packed

# Why an element is excused.
ROUNDING, OVERFLOW, LAYOUT, UNDEFINED = range(1, 5)


def excuses_of(real: Tensor, shadow: Tensor) -> Tensor:
    """For each element. `real` has the dtype of its shadow, in which NaN marks memory that was never written."""
    if not (shadow.is_floating_point() or shadow.is_complex()):
        return (real != shadow) * ROUNDING
    are_alike = (real == shadow) | (real.isfinite() & shadow.isfinite()) | (real.isnan() & shadow.isnan())
    return torch.where(real.isfinite() & shadow.isnan(), UNDEFINED, OVERFLOW) * ~are_alike


def error_of(real: Tensor, shadow: Tensor, dtype: torch.dtype, folder: str) -> dict[str, Any]:
    are_finite = real.isfinite() & shadow.isfinite()
    sizes = real.abs().where(are_finite, 0)
    errors = (real - shadow).abs().where(are_finite, 0).clamp(max=1e150)  # So that their squares are finite.
    # Errors up to this share of their own element say nothing about smaller elements.
    relative = torch.finfo(dtype).eps ** 0.5 / 8
    distance = errors.norm().item()
    norm = shadow.abs().where(are_finite, 0).norm().item()
    # A compiler that rounds less often than eager may then be far from eager, and right.
    is_far = distance > norm / 50 and not shadow.is_complex()
    return {
        "largest_value": sizes.max().item(),
        "largest": errors.max().item(),
        "relative": relative,
        "absolute": (errors - relative * sizes).max().clamp(min=0).item(),
        "distance": distance,
        # A shadow of float64 has no more digits than its tensor, so there only a run with noise can tell.
        "is_all_noise": sizes.norm().item() <= distance if dtype == shadow.dtype else norm <= distance / 8,
        "precise": packed(element_bytes(shadow.where(are_finite, 0)) if is_far else b"", folder),
    }
