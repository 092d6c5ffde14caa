"""A vector autoregression: what a signal's own past says of its future."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from jaxevo.models.data.regression import flat, regress, snippets

_ROWS, _HIGHEST_ORDER, _ENOUGH_PAST = 50_000, 12, 150
# Its step over the signal's own, and its distance from zero in steps.
_DRIFT, _DRIFT_REACH = 0.1, 30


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
        best, least, count = cls(np.zeros((0, width, width))), np.inf, len(lags)
        if not (count and highest):
            return best
        lags = np.concatenate([lags, _drift(lags)])
        for order in range(highest + 1):
            past = flat(lags[:, 1 : order + 1])
            solved = regress(past, lags[:, 0], 1e-8)
            variance = np.mean((lags[:, 0] - past @ solved) ** 2, axis=0) + 1e-300
            score = count * np.log(variance).sum() + solved.size * np.log(count)
            if score < least:
                best, least = cls(solved.reshape(order, width, width)), score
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

    def adapting_forecast(self, signal: np.ndarray, horizon: int) -> np.ndarray:
        """`forecast`, by a law that is fitted anew each time the signal's past has doubled.

        A model errs in other ways on new data than on those it was fitted to.
        """
        result, law, start = np.zeros_like(signal), self, 0
        while start < len(signal):
            stop = max(2 * start, _ENOUGH_PAST + horizon)
            result[start:stop] = law.forecast(signal[:stop], horizon)[start:]
            past, start = signal[: stop - horizon], stop
            if start < len(signal) and 2 * np.isfinite(past).all(axis=1).sum() > _ENOUGH_PAST:
                law = self.fit([past])
        return result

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


def _drift(lags: np.ndarray) -> np.ndarray:
    """Rows that add a faint random walk to each signal, so that a forecast follows any offset."""
    count, length, width = lags.shape
    # A smooth signal's higher differences are its small ones.
    steps = _DRIFT * np.min(
        [np.diff(lags, n, axis=1)[:, 0].std(axis=0) for n in range(1, min(length, 4))], axis=0
    )
    walk = np.vstack([np.full(length, _DRIFT_REACH), np.tri(length)[:-1]])
    return np.einsum("rl,s,st->rslt", walk, np.sqrt(count) * steps, np.eye(width)).reshape(
        -1, length, width
    )
