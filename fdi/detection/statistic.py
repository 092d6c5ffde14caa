"""From residuals to one score, and the threshold for it.

Faults differ, so there are five tests, each at several spans of time: the largest mean of any one
residual, the size of all the means of each kind, the energy, and the largest energy of any one.
The score is how unusual the most unusual test is.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxevo.fdi.detection.drift import drift_covariance
from jaxevo.fdi.detection.predictor import Residuals
from jaxevo.fdi.detection.smoothing import at_spans

SPANS = (1, 4, 16)
# Larger residuals count as this in a mean, so that an alarm ends soon after its fault.
_CLIP = 6.0
_TAIL, _DOUBT, _BLOCKS = 0.1, 2.0, 8


class Means(NamedTuple):
    """Of shape (rows, spans, ...): those of both kinds of residual, of energy and of squares."""

    levels: np.ndarray
    energy: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, residuals: Residuals, before: Any = None) -> "Means":
        plain = np.hstack([residuals.own, residuals.given]), residuals.energy, residuals.given**2
        limits = _CLIP, 1 + _CLIP**2 / np.sqrt(plain[0].shape[1]), _CLIP**2
        means = []
        for own, limit, start in zip(plain, limits, before or (0, 1, 1), strict=True):
            means.append(at_spans(own.clip(-limit, limit), SPANS, start))
            means[-1][:, 0] = own
        return cls(*means)

    def rows(self, chosen: Any) -> "Means":
        return Means(*(own[chosen] for own in self))


@dataclass(frozen=True)
class Statistic:
    """The usual size of each mean, and the mean and the deviation of each test."""

    scales: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def calibrated(cls, means: Means, folds: np.ndarray) -> tuple[Self, np.ndarray]:
        """From held-out rows. Also their scores, each by the scales of the other `folds`."""
        kinds, squares = np.unique(folds), means.levels**2
        sums = np.array([squares[folds == k].sum(axis=0) for k in kinds])
        others = (sums.sum(axis=0) - sums) / np.array([np.sum(folds != k) for k in kinds])[
            :, None, None
        ]
        tests = np.concatenate(
            [
                _tests(means.rows(folds == k), _scales(own))
                for k, own in zip(kinds, others, strict=True)
            ]
        )
        own = cls(_scales(squares.mean(axis=0)), tests.mean(axis=0), tests.std(axis=0) + 1e-2)
        return own, own._score(tests)

    def with_margins(self, means: Means) -> Self:
        """Wider for slow drift, and where few independent means were seen."""
        drift = np.diag(drift_covariance(means.levels[:, 0].clip(-_CLIP, _CLIP)))
        tests = _tests(means, self.scales)
        # This is about one over the number of independent values that a test has shown.
        blocks = np.array([part.mean(axis=0) for part in np.array_split(tests, _BLOCKS)])
        shares = np.var(blocks, axis=0) / (np.var(tests, axis=0) + 1e-12) / _BLOCKS
        spreads = self.spreads * (1 + _DOUBT * np.sqrt(shares))
        return replace(self, scales=np.sqrt(self.scales**2 + drift), spreads=spreads)

    def score(self, means: Means) -> np.ndarray:
        return self._score(_tests(means, self.scales))

    def _score(self, tests: np.ndarray) -> np.ndarray:
        return np.max((tests - self.centres) / self.spreads, axis=(1, 2))


def _scales(mean_squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(mean_squares, 0)) + 1e-3


def _tests(means: Means, scales: np.ndarray) -> np.ndarray:
    """Of shape (rows, spans, tests)."""
    squares = (means.levels / scales) ** 2
    own, given = np.split(squares, 2, axis=2)
    widest = (means.squares / scales[0, own.shape[2] :] ** 2).max(axis=2)
    tests = squares.max(axis=2), own.mean(axis=2), given.mean(axis=2), means.energy, widest
    return np.sqrt(np.stack(tests, axis=2))


def threshold(scores: np.ndarray, rate: float) -> float:
    """What new healthy scores should exceed less often than `rate`.

    The tail is taken as exponential. Neighbouring scores rise together, so each run of high ones
    counts as one observation of it, and the fewer there are, the wider is the margin.
    """
    tail = max(_TAIL, min(2 * rate, 0.9))
    base = np.quantile(scores, 1 - tail)
    is_high = scores > base
    runs = max(int(np.sum(np.diff(np.flatnonzero(is_high), prepend=-np.inf) > SPANS[1])), 3)
    excess = np.mean(scores[is_high] - base) if is_high.any() else 0.0
    # The share that is seen may be too low by a standard error.
    aim = rate / (1 + min(1 / np.sqrt(runs * rate / tail), 1))
    predicted = base + excess * runs * ((tail / aim) ** (1 / runs) - 1)
    return float(max(predicted, np.quantile(scores, 1 - aim)))
