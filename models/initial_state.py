"""Where a simulation starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from jaxevo.models.networks.simulation import Simulator

_MOST_EVALUATIONS, _LONGEST_WARM_UP = 25, 5000


@dataclass(frozen=True)
class StatePrior:
    """The states that a model passed through in training, as a normal law given the input.

    Attributes:
        mean: The state's mean at the mean input.
        slope: How it moves with the input.
        root: A square root of its covariance.
        noise: The deviation of each output's free-run error.
    """

    mean: np.ndarray
    slope: np.ndarray
    root: np.ndarray
    noise: np.ndarray

    @classmethod
    def at_zero(cls, states: int, inputs: int, outputs: int) -> Self:
        return cls(
            np.zeros(states), np.zeros((inputs, states)), np.eye(states), np.full(outputs, 0.01)
        )

    @classmethod
    def of(cls, states: Sequence[np.ndarray], u: Sequence[np.ndarray], noise: np.ndarray) -> Self:
        x, inputs = np.concatenate(states), np.concatenate(u)
        regressors = np.hstack([np.ones((len(x), 1)), inputs])
        line = np.linalg.lstsq(regressors, x, rcond=1e-6)[0]
        # The whole covariance, since a test may start far from where its input would hold it.
        values, vectors = np.linalg.eigh(np.cov(x.T).reshape(x.shape[1], x.shape[1]))
        root = vectors * np.sqrt(np.maximum(values, 0) + 1e-6 * values.max(initial=0))
        return cls(line[0], line[1:], root, np.maximum(noise, 1e-7))

    def expected(self, u: np.ndarray) -> np.ndarray:
        return self.mean + u[: len(self.slope)] @ self.slope

    def estimate(self, simulator: Simulator, u: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The most probable first state, given the outputs in `y` that are not NaN."""
        seen = np.flatnonzero(np.isfinite(y[:_LONGEST_WARM_UP]).any(axis=1))
        expected = self.expected(u[0])
        if not (len(seen) and len(expected)):
            return expected
        from scipy.optimize import least_squares

        u, y = u[: seen[-1] + 1], y[: seen[-1] + 1]
        is_known = np.isfinite(y)

        def residuals(z: np.ndarray) -> np.ndarray:
            errors = (simulator.run(expected + self.root @ z, u) - y) / self.noise
            return np.concatenate([np.nan_to_num(errors[is_known], nan=1e10).clip(-1e10, 1e10), z])

        start = np.zeros(len(expected))
        found = least_squares(residuals, start, ftol=1e-4, max_nfev=_MOST_EVALUATIONS)
        return expected + self.root @ found.x
