"""A vector autoregression: what a signal's own past says of its future."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from jaxevo.models.data.regression import flat, regress, snippets

_ROWS, _HIGHEST_ORDER = 50_000, 12


@dataclass(frozen=True)
class Autoregression:
    """e(k) = the sum over i of e(k - 1 - i) @ coefficients[i], plus noise."""

    coefficients: np.ndarray

    @classmethod
    def fit(cls, signals: Sequence[np.ndarray]) -> Self:
        """The stable one whose order is best by Schwarz's criterion. NaN marks a missing value."""
        width = signals[0].shape[1]
        highest = min(_HIGHEST_ORDER, max(map(len, signals)) // 4)
        lags = snippets(signals, highest + 1, _ROWS)[:, ::-1]
        while highest and np.isfinite(lags).all(axis=(1, 2)).sum() < 5 * highest * width:
            highest, lags = highest - 1, lags[:, :-1]
        lags = lags[np.isfinite(lags).all(axis=(1, 2))]
        best, least = cls(np.zeros((0, width, width))), np.inf
        for order in range(highest + 1 if len(lags) else 0):
            past = flat(lags[:, 1 : order + 1])
            solved = regress(past, lags[:, 0], 1e-8)
            variance = np.mean((lags[:, 0] - past @ solved) ** 2, axis=0) + 1e-300
            score = len(lags) * np.log(variance).sum() + solved.size * np.log(len(lags))
            candidate = cls(solved.reshape(order, width, width))
            if score < least:
                best, least = candidate, score
        return best._stabilised()

    def _companion(self) -> np.ndarray:
        order, width, _ = self.coefficients.shape
        shift = np.eye(order * width, (order - 1) * width)
        return np.hstack([self.coefficients.reshape(-1, width), shift])

    def _stabilised(self) -> Self:
        if not len(self.coefficients):
            return self
        radius = max(np.abs(np.linalg.eigvals(self._companion())).max(), 1)
        powers = np.arange(1, len(self.coefficients) + 1)[:, None, None]
        return type(self)(self.coefficients / radius**powers)

    def forecast(self, signal: np.ndarray, horizon: int) -> np.ndarray:
        """For each k, the expected signal(k) given its values up to k - `horizon`."""
        order, width, _ = self.coefficients.shape
        result = np.zeros_like(signal)
        if not order:
            return result
        known = np.vstack([np.zeros((order + horizon, width)), signal])
        one_step = self.coefficients[::-1].reshape(-1, width)
        for k in np.flatnonzero(np.isnan(known).any(axis=1)):
            expected = known[k - order : k].ravel() @ one_step
            known[k] = np.where(np.isnan(known[k]), expected, known[k])
        ahead = np.linalg.matrix_power(self._companion(), horizon)[:, :width]
        for lag, matrix in enumerate(ahead.reshape(order, width, width)):
            result += known[order - lag : order - lag + len(signal)] @ matrix
        return result
