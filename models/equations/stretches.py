"""Windows of data as the stretches on which trees are fitted and judged."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxevo.models.training.windows import Windows
from jaxevo.trees import Stretches
from jaxevo.trees.rollouts import LANES


def past(signals: np.ndarray, lags: range) -> np.ndarray:
    """For (windows, samples, signals), the values so many samples before, lag by lag.

    Before a window, its first values held.
    """
    places = np.maximum(np.arange(signals.shape[1])[:, None] - np.array(lags), 0)
    return signals[:, places].reshape(*signals.shape[:2], -1)


def measured(windows: Windows, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `count` windows' inputs, and their outputs with NaN where they are not fitted."""
    return windows.u[:count], np.where(windows.fitted[:count], windows.y[:count], np.nan)


def spread_starts(is_good: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The windows and the samples of `count` evenly spread good places, perhaps with repeats."""
    window, sample = np.nonzero(is_good)
    chosen = np.arange(count) * len(window) // count
    return window[chosen], sample[chosen]


def cut(
    starts: tuple[np.ndarray, np.ndarray],
    length: int,
    state: Any,
    signals: np.ndarray,
    y: np.ndarray,
) -> Stretches:
    """A stretch from each start, where `state` holds a row for each. NaN in `y` has no weight."""
    window, sample = starts
    steps = sample + np.arange(length)[:, None]
    places = window, np.minimum(steps, y.shape[1] - 1)
    own, targets = (a[places].swapaxes(1, 2) for a in (signals, y))
    weights = np.isfinite(targets) & (steps < y.shape[1])[:, None]
    samples = {"signals": own, "targets": np.nan_to_num(targets), "weights": weights.astype(float)}
    return Stretches(np.transpose(state), samples, length)


def of_rows(
    rows: np.ndarray, targets: np.ndarray, weights: Sequence[float] | np.ndarray
) -> Stretches:
    """A table as steps of `LANES` rows, padded to a power of four so that sizes share programs."""
    used = -(-len(rows) // LANES)
    room = LANES * 4 ** max(((used - 1).bit_length() + 1) // 2, 2)
    every = np.broadcast_to(np.reshape(weights, (-1, 1)), targets.shape)

    def in_steps(table: np.ndarray, fill: Any = "edge") -> np.ndarray:
        padded = np.pad(table, ((0, room - len(table)), (0, 0)), fill)
        return padded.reshape(-1, LANES, table.shape[1]).swapaxes(1, 2)

    samples = {"signals": in_steps(rows), "targets": in_steps(targets)}
    return Stretches((), samples | {"weights": in_steps(every, "constant")}, used)
