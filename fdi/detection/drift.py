"""Slow drift: which signals wander, by how much, and following it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxevo.fdi.detection.smoothing import smoothed
from jaxevo.models.data.regression import regress
from jaxevo.models.data.timing import filled

_QUARTERS, _BLOCKS = 4, 6
# The quarters of a random walk hold about 0.7 of its variance.
_WANDERING, _LITTLE = 0.3, 0.1
# Squared, a drift strays about so many times as far from its baseline as its quarters did.
_AHEAD, _CHANCE = 3.0, 0.5
_BLOCK, _GATE = 16, 5.0


def drifting(values: np.ndarray, inputs: int, outputs: np.ndarray) -> np.ndarray:
    """Which columns wander by themselves. What follows the first `inputs` of them does not.

    Nor does what a model leaves of the plant's `outputs`, if that is little: it is bounded.
    """
    values = filled(values)
    values = values - values.mean(axis=0)
    u, y = np.hsplit(values, [inputs])
    if inputs:
        u = np.hstack([smoothed(u, span, u[0]) for span in (1, 4, 16, 64) if 8 * span < len(u)])
        x = np.column_stack([u, np.ones(len(u))])
        y = y - x @ regress(x, y, 1e-3)
    if y.shape[1] == outputs.shape[1]:
        y = np.where(y.var(axis=0) < _LITTLE * np.nanvar(outputs, axis=0), 0, y)
    return np.append(
        np.zeros(inputs, bool), _means(y, _QUARTERS).var(axis=0) > _WANDERING * y.var(axis=0)
    )


def drift_covariance(errors: np.ndarray) -> np.ndarray:
    """What slow drift will add, beyond what the errors' quicker changes account for."""
    blocks = _means(errors, _QUARTERS * _BLOCKS).reshape(_QUARTERS, _BLOCKS, -1)
    quarters = blocks.mean(axis=1) - blocks.mean(axis=(0, 1))
    seen = np.mean(quarters**2, axis=0) + 1e-300
    by_chance = np.mean(np.diff(blocks, axis=1) ** 2, axis=(0, 1)) / 2 / _BLOCKS
    own = quarters * np.sqrt(np.maximum(1 - _CHANCE * by_chance / seen, 0))
    # Signals that have drifted together need not go on so.
    together = own.T @ own / _QUARTERS
    return _AHEAD * (together + 0.1 * np.diag(np.diag(together)))


@dataclass(frozen=True)
class Baseline:
    """Follows the errors' slow drift, but stands still while they look like a fault.

    So a fault is never forgotten, unless it creeps in over a good part of the healthy log's
    length.

    Attributes:
        share: How far it moves towards the mean of each block of rows.
        gauges: Turn such a mean's distance into numbers whose healthy deviation is 1.
    """

    share: float
    gauges: np.ndarray

    @classmethod
    def of(cls, errors: np.ndarray, covariance: np.ndarray) -> Self:
        means = _means(errors, max(len(errors) // _BLOCK, 2))
        gauges = np.hstack([np.eye(len(covariance)), np.linalg.inv(covariance)])
        least = np.diag(gauges.T @ covariance @ gauges) / _BLOCK**2
        return cls(
            min(4 * _BLOCK / len(errors), 0.2),
            gauges / np.sqrt(np.mean((means @ gauges) ** 2, axis=0) + least),
        )

    def advance(
        self, state: Any, errors: np.ndarray, is_known: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        """The errors less the baseline. It moves after each full block."""
        level, waiting = state or (np.zeros(errors.shape[1]), errors[:0])
        rows = np.vstack([waiting, np.where(is_known, errors, np.nan)])
        blocks = rows[: len(rows) // _BLOCK * _BLOCK].reshape(-1, _BLOCK, rows.shape[1])
        levels = [level]
        for total, seen in zip(
            np.nansum(blocks, axis=1), np.isfinite(blocks).sum(axis=1), strict=True
        ):
            distance = (total - seen * level) / _BLOCK
            if np.abs(distance @ self.gauges).max() < _GATE:
                level = level + self.share * distance
            levels.append(level)
        own = np.array(levels)[np.arange(len(waiting), len(rows)) // _BLOCK]
        return (level, rows[len(blocks) * _BLOCK :]), errors - own


def _means(values: np.ndarray, count: int) -> np.ndarray:
    values = values if len(values) >= count else np.zeros((count, values.shape[1]))
    return np.stack([part.mean(axis=0) for part in np.array_split(values, count)])
