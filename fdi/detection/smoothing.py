"""Exponentially weighted means."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.signal import lfilter


def smoothed(values: np.ndarray, span: float, before: Any = 0.0) -> np.ndarray:
    """Along the rows, with the weight 1 / `span` on the newest. `before` is the mean so far."""
    if span == 1:
        return values
    kept = np.broadcast_to((1 - 1 / span) * np.asarray(before), (1, *values.shape[1:]))
    return lfilter([1 / span], [1, 1 / span - 1], values, axis=0, zi=kept)[0]


def at_spans(values: np.ndarray, spans: Sequence[float], before: Any) -> np.ndarray:
    """Of shape (rows, spans, ...). `before` is the last row of an earlier call, or a number."""
    before = np.broadcast_to(before, (len(spans), *values.shape[1:]))
    return np.stack([smoothed(values, *pair) for pair in zip(spans, before, strict=True)], axis=1)
