"""The linear stage of every residual generator: what the last few rows do not explain."""

import functools
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxevo.fdi.detection.drift import Baseline, drift_covariance
from jaxevo.fdi.detection.smoothing import streaks

_RIDGES, _LEAST_DEVIATION, _HUGE = np.geomspace(1e-10, 3, 22), 1e-7, 1e30


class Residuals(NamedTuple):
    """A row for each sample, and zeros for what is missing.

    Attributes:
        own: Each output's error over its deviation.
        given: The same for what the other outputs' errors leave unexplained of it.
        energy: The squared Mahalanobis distance for each output.
        signals: The scaled outputs themselves.
    """

    own: np.ndarray
    given: np.ndarray
    energy: np.ndarray
    signals: np.ndarray


@dataclass(frozen=True)
class Predictor:
    """Ridge regression of the outputs on the inputs and on `lags` earlier rows.

    Attributes:
        is_drifting: The columns that enter by their changes, since their level wanders.
        covariance: That of the errors.
        drift: What slow drift may add to it, which the energy allows for.
    """

    inputs: int
    lags: int
    is_drifting: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    covariance: np.ndarray
    drift: np.ndarray
    baseline: Baseline | None = None

    @classmethod
    def blank(
        cls, records: list[np.ndarray], inputs: int, lags: int, is_drifting: np.ndarray
    ) -> Self:
        """With the scaling alone, and predicting the mean."""
        width, outputs = len(is_drifting), len(is_drifting) - inputs
        own = np.concatenate(
            [np.where(is_drifting, np.diff(r, axis=0, prepend=np.nan), r) for r in records]
        )
        own = np.where(np.isnan(own).all(axis=0), 0, own)
        # A drift may turn, so no trend is expected.
        mean, scale = np.nanmean(own, axis=0) * ~is_drifting, np.nanstd(own, axis=0)
        weights = np.zeros((lags * width + inputs + 1, outputs))
        return cls(
            inputs,
            lags,
            is_drifting,
            mean,
            np.where(scale, scale, 1),
            weights,
            np.eye(outputs),
            np.zeros((outputs, outputs)),
        )

    def table(self, record: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The regressors and the outputs of each row. A row that lacks any has NaN."""
        rows = np.vstack(
            [np.full((self.lags, record.shape[1]), np.nan), self._scaled(record, None)]
        )
        return self._regressors(rows), rows[self.lags :, self.inputs :]

    def fitted(self, x: np.ndarray, y: np.ndarray) -> Self:
        """Each output's ridge is chosen by generalised cross-validation."""
        x, y = np.nan_to_num(x[rows := _usable(x, y)]), np.nan_to_num(y[rows])
        centre, level, count = x[:, :-1].mean(axis=0), y.mean(axis=0), len(x)
        centred = x[:, :-1] - centre
        powers, directions = np.linalg.eigh(centred.T @ centred)
        powers, projected = np.maximum(powers, 0), directions.T @ (centred.T @ (y - level))
        inverse = 1 / (powers + count * _RIDGES[:, None])
        explained = (inverse * (2 - powers * inverse)) @ projected**2
        free = np.maximum(count - 1 - (powers * inverse).sum(axis=1), 1)
        best = np.argmin(
            (np.sum((y - level) ** 2, axis=0) - explained) / free[:, None] ** 2, axis=0
        )
        slopes = directions @ (projected * inverse[best].T)
        weights = np.vstack([slopes, level - centre @ slopes])
        errors = y - x @ weights
        covariance = errors.T @ errors / count
        shrinkage = min(0.3 * (y.shape[1] / count) ** 2 + 1e-4, 0.5)
        covariance += np.diag(shrinkage * np.diag(covariance) + _LEAST_DEVIATION**2)
        return replace(self, weights=weights, covariance=covariance)

    def drift_in(self, x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
        """The `drift` and the `baseline` for these data."""
        errors = np.nan_to_num(y - np.nan_to_num(x) @ self.weights)[_usable(x, y)]
        return {"drift": drift_covariance(errors), "baseline": Baseline.of(errors, self.covariance)}

    def as_stored(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        return own | {"baseline": vars(self.baseline)}

    @classmethod
    def from_stored(cls, stored: Any) -> Self:
        return cls(**stored | {"baseline": Baseline(**stored["baseline"])})

    @functools.cached_property
    def bias_gauges(self) -> np.ndarray:
        """Turn `own` errors into evidence of a lasting bias in each output, in deviations.

        Such a bias also passes through the lags into the other outputs' errors.
        """
        outputs, deviations = len(self.covariance), np.sqrt(np.diag(self.covariance))
        lagged = self.weights[: -self.inputs - 1].reshape(self.lags, len(self.mean), outputs)
        passed = lagged.sum(axis=0)[self.inputs :] * ~self.is_drifting[self.inputs :, None]
        ways = (np.eye(outputs) - passed).T
        pulled = np.linalg.solve(self.covariance, ways)
        return deviations[:, None] * pulled / np.sqrt(np.sum(ways * pulled, axis=0) + 1e-300)

    def advance(self, state: Any, values: np.ndarray) -> tuple[Any, Residuals]:
        width = values.shape[1]
        history, last, age, level = state or (
            np.zeros((self.lags, width)),
            None,
            np.zeros(width, int),
            None,
        )
        rows = np.vstack([history, self._scaled(values, last)])
        now = rows[self.lags :]
        # A signal counts once its own lags are measured.
        is_missing = np.isnan(now)
        ages = streaks(~is_missing, age)
        for k in np.flatnonzero(is_missing.any(axis=1)):
            u, y = np.split(now[k], [self.inputs])
            u[:] = np.where(
                np.isnan(u), rows[k + self.lags - 1, : self.inputs] if self.lags else 0, u
            )
            known = np.concatenate([rows[k : k + self.lags].ravel(), u, [1]])
            y[:] = np.where(np.isnan(y), known @ self.weights, y)
        errors = now[:, self.inputs :] - self._regressors(rows) @ self.weights
        is_known = (ages > self.lags)[:, self.inputs :] & (ages > self.lags)[:, : self.inputs].all(
            axis=1, keepdims=True
        )
        if self.baseline:
            level, errors = self.baseline.advance(level, errors, is_known)
        state = rows[len(rows) - self.lags :], values[-1:], ages[-1], level
        return state, self._whitened(errors, is_known, now[:, self.inputs :] * is_known)

    def _whitened(self, errors: np.ndarray, is_known: np.ndarray, signals: np.ndarray) -> Residuals:
        deviations = np.sqrt(np.diag(self.covariance))
        own, given = np.where(is_known, errors / deviations, 0), np.zeros_like(errors)
        both = np.stack([self.covariance, self.covariance + self.drift]) / np.outer(
            deviations, deviations
        )
        energy = np.ones(len(own))
        is_whole = is_known.all(axis=1)
        groups = [(np.ones(len(deviations), bool), np.flatnonzero(is_whole))]
        patterns, kinds = np.unique(is_known[~is_whole], axis=0, return_inverse=True)
        groups += [
            (p, np.flatnonzero(~is_whole)[kinds == i]) for i, p in enumerate(patterns) if p.any()
        ]
        for pattern, rows in groups:
            (precision, wider), seen = (
                np.linalg.inv(both[:, pattern][:, :, pattern]),
                own[rows][:, pattern],
            )
            given[rows[:, None], pattern] = seen @ precision / np.sqrt(np.diag(precision))
            energy[rows] = (np.sum(seen @ wider * seen, axis=1) + np.sum(~pattern)) / len(pattern)
        return Residuals(own, given, energy, signals)

    def _scaled(self, values: np.ndarray, last: np.ndarray | None) -> np.ndarray:
        changes = np.diff(values, axis=0, prepend=np.nan if last is None else last)
        centred = np.where(self.is_drifting, changes, values) - self.mean
        return centred.clip(-_HUGE * self.scale, _HUGE * self.scale) / self.scale

    def _regressors(self, rows: np.ndarray) -> np.ndarray:
        count = len(rows) - self.lags
        earlier = [rows[lag : lag + count] for lag in range(self.lags)]
        return np.hstack([*earlier, rows[self.lags :, : self.inputs], np.ones((count, 1))])


def _usable(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The whole rows. Where those are few, the mean has to stand in for what the others lack."""
    is_whole = np.isfinite(x).all(axis=1) & np.isfinite(y).all(axis=1)
    return is_whole if is_whole.mean() > 0.25 else np.isfinite(y).any(axis=1)
