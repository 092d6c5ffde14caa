"""Local descent by SciPy's quasi-Newton methods, made independent of units."""

import contextlib
import warnings

import numpy as np
from scipy import optimize

from jaxevo.engine.space import Box
from jaxevo.optimize.objective import Objective

_DENSE_UP_TO = 100
_FIRST_STEP = 0.1
_PATIENCE, _SHARE_OF_GAP = 4, 1e-3
_ROWS_AT_ONCE = 256


class _Stuck(Exception):
    """There is no finite slope to follow."""


def descend(
    objective: Objective, start: np.ndarray, extent: np.ndarray, central: bool = False
) -> None:
    """Descends from `start` until no progress is left. Central differences cost twice as much."""
    with contextlib.suppress(_Stuck), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="scipy.optimize")
        _Descent(objective, start.astype(float), extent, central).run()


class _Descent:
    """Works on (x - start) / extent. A row of values is the loss, then the constraints."""

    def __init__(
        self, objective: Objective, start: np.ndarray, extent: np.ndarray, central: bool
    ) -> None:
        self._objective, self._start, self._central = objective, start, central
        self._unit = np.where(extent > 0, extent, 1)
        box = objective.space.bounds or Box(-np.inf, np.inf)
        self._low, self._high = box.low, box.high
        self._point = np.full(len(start), np.nan)
        self._values = np.empty(0)
        self._history: list[float] = []
        self._slopes: np.ndarray | None = None

    def run(self) -> None:
        origin = np.zeros(len(self._start))
        lengths = np.linalg.norm(self._jacobian(origin), axis=1)
        if not lengths.any():
            return
        scales, level = np.where(lengths > 0, lengths, 1) / _FIRST_STEP, self._values[0]
        # A hair inside the constraints, since the method approaches them from either side.
        margin = 4 * self._objective.resolution
        constraints = {
            "type": "ineq",
            "fun": lambda u: -self._at(u)[1:] / scales[1:] - margin,
            "jac": lambda u: -self._jacobian(u)[1:] / scales[1:, None],
        }
        is_dense = self._objective.constrained or len(origin) <= _DENSE_UP_TO
        optimize.minimize(
            lambda u: min((self._at(u)[0] - level) / scales[0], 1e10),
            origin,
            jac=lambda u: self._jacobian(u)[0] / scales[0],
            method="SLSQP" if is_dense else "L-BFGS-B",
            bounds=optimize.Bounds(
                (self._low - self._start) / self._unit, (self._high - self._start) / self._unit
            ),
            constraints=[constraints] * self._objective.constrained,
            callback=self._after_step,
            options={"ftol": 1e-30, "maxiter": 10**9}
            | ({} if is_dense else {"gtol": 0, "maxfun": 10**9}),
        )

    def _after_step(self, _: np.ndarray) -> None:
        """Stops once the last steps gained nothing, or little beside the gap to the best point."""
        objective, loss = self._objective, self._values[0]
        self._history.append(loss)
        gap = 0 if objective.constrained else loss - objective.best_loss
        least = max(4 * objective.resolution * abs(loss), _SHARE_OF_GAP * gap)
        if len(self._history) > _PATIENCE and not np.ptp(self._history[-_PATIENCE:]) > least:
            raise _Stuck

    def _at(self, u: np.ndarray) -> np.ndarray:
        if not (u == self._point).all():
            if not np.isfinite(u).all():
                raise _Stuck
            x = self._start + u * self._unit
            exact = self._objective.with_gradient(x)
            if exact is None:
                self._values, self._slopes = self._table(x[None])[0], None
            else:
                self._values, self._slopes = np.array([exact[0]]), (exact[1] * self._unit)[None]
            self._point = u.copy()
        return self._values

    def _jacobian(self, u: np.ndarray) -> np.ndarray:
        if not np.isfinite(self._at(u)).all():
            raise _Stuck
        if self._slopes is None:
            self._slopes = self._differences(
                self._objective.admissible(self._start + u * self._unit)
            )
        if not np.isfinite(self._slopes).all():
            raise _Stuck
        return self._slopes

    def _differences(self, x: np.ndarray) -> np.ndarray:
        resolution = self._objective.resolution
        step = np.maximum(
            0.1 * resolution ** (0.4 if self._central else 0.5) * self._unit,
            4 * resolution * np.abs(x),
        )
        step = np.where(x + step > self._high, -step, step)
        ahead, there = self._moved(x, step)
        behind, here = self._moved(x, -step) if self._central else (x, self._values)
        with np.errstate(invalid="ignore"):
            return (
                (there - here)
                * (self._unit / np.where(ahead == behind, np.inf, ahead - behind))[:, None]
            ).T

    def _moved(self, x: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each coordinate after its step, and the values when it alone takes that step."""
        moved, places = self._objective.admissible(x + step), np.arange(len(x))
        blocks = np.split(places, places[_ROWS_AT_ONCE::_ROWS_AT_ONCE])
        return moved, np.concatenate(
            [self._table(np.where(block[:, None] == places, moved, x)) for block in blocks]
        )

    def _table(self, points: np.ndarray) -> np.ndarray:
        return np.column_stack(self._objective(points))
