"""From residuals to one score, and the threshold for it.

Faults differ, so there are several tests, at several spans of time: the largest mean of any one
residual, the size of all their means, their energy, and the largest energy of any one. The score
is how unusual the most unusual test is.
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
        both = np.hstack([residuals.own, residuals.given])
        plain = both, residuals.energy, residuals.given**2
        clipped = (
            both.clip(-_CLIP, _CLIP),
            plain[1].clip(0, 1 + _CLIP**2 / len(both.T) ** 0.5),
            plain[2].clip(0, _CLIP**2),
        )
        means = [
            at_spans(own, SPANS, start)
            for own, start in zip(clipped, before or (0, 1, 1), strict=True)
        ]
        for mean, own in zip(means, plain, strict=True):
            mean[:, 0] = own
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

        def scaled_by(rows: np.ndarray) -> Self:
            return cls(
                np.sqrt(np.mean(means.levels[rows] ** 2, axis=0)) + 1e-3, np.zeros(0), np.ones(0)
            )

        tests = np.concatenate(
            [scaled_by(folds != k)._tests(means.rows(folds == k)) for k in np.unique(folds)]
        )
        own = replace(
            scaled_by(folds >= 0), centres=tests.mean(axis=0), spreads=tests.std(axis=0) + 1e-2
        )
        return own, own._score(tests)

    def with_margins(self, means: Means) -> Self:
        """Wider for slow drift, and where few independent means were seen."""
        drift = np.diag(drift_covariance(means.levels[:, 0].clip(-_CLIP, _CLIP)))
        tests = self._tests(means)
        # A series of n samples that each tell of the next t holds n / t independent ones.
        blocks = np.array([part.mean(axis=0) for part in np.array_split(tests, _BLOCKS)])
        shares = np.var(blocks, axis=0) / (np.var(tests, axis=0) + 1e-12) / _BLOCKS
        doubt = 1 + _DOUBT * np.sqrt(shares)
        return replace(self, scales=np.sqrt(self.scales**2 + drift), spreads=self.spreads * doubt)

    def score(self, means: Means) -> np.ndarray:
        return self._score(self._tests(means))

    def _tests(self, means: Means) -> np.ndarray:
        squares = (means.levels / self.scales) ** 2
        own, given = np.split(squares, 2, axis=2)
        widest = (means.squares[:, -1] / self.scales[0, own.shape[2] :] ** 2).max(axis=1)
        return np.sqrt(
            np.column_stack(
                [squares.max(axis=2), own.mean(axis=2), given.mean(axis=2), means.energy, widest]
            )
        )

    def _score(self, tests: np.ndarray) -> np.ndarray:
        return np.max((tests - self.centres) / self.spreads, axis=1)


def threshold(scores: np.ndarray, rate: float) -> float:
    """What new healthy scores should exceed less often than `rate`.

    The tail is taken as exponential. Neighbouring scores rise together, so each run of high ones
    counts as one observation of it, and the fewer there are, the wider is the margin.
    """
    tail = max(_TAIL, min(2 * rate, 0.9))
    base = np.quantile(scores, 1 - tail)
    is_high = scores > base
    runs = max(np.sum(np.diff(np.flatnonzero(is_high), prepend=-np.inf) > SPANS[1]), 3)
    excess = np.mean(scores[is_high] - base) if is_high.any() else 0.0
    # The share that is seen may be too low by a standard error.
    aim = rate / (1 + min(1 / np.sqrt(runs * rate / tail), 1))
    predicted = base + excess * runs * ((tail / aim) ** (1 / runs) - 1)
    return float(max(predicted, np.quantile(scores, 1 - aim)))
