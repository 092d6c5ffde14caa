"""Running means and counts, which can go on from where they stopped."""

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


def streaks(flags: np.ndarray, before: Any = 0) -> np.ndarray:
    """For each row and column, how many flags in a row have been true up to there."""
    place = np.arange(1, len(flags) + 1)[:, None]
    return place - np.maximum.accumulate(np.where(flags, -np.asarray(before), place), axis=0)
