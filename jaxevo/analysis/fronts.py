"""Pareto fronts of any points."""

from typing import Any

import jax
import numpy as np

from jaxevo.engine import pareto
from jaxevo.errors import UsageError

_fronts, _hypervolume = jax.jit(pareto.fronts), jax.jit(pareto.hypervolume)


def pareto_ranks(values: Any, maximize: Any = False) -> np.ndarray:
    """Each row's non-dominated front, from 0. Rows with NaN come last.

    >>> pareto_ranks([[1, 3], [2, 2], [3, 3]]).tolist()
    [0, 0, 1]
    """
    scores = _scores(values, maximize)
    with jax.enable_x64(True):
        return np.array(_fronts(np.where(np.isnan(scores).any(axis=1)[:, None], -np.inf, scores)))


def hypervolume(values: Any, reference: Any, maximize: Any = False) -> float:
    """The volume that the rows of `values` dominate, up to `reference`. Rows with NaN add nothing.

    >>> hypervolume([[1, 3], [2, 2]], [4, 4])
    5.0
    """
    scores = _scores(values, maximize)
    if np.shape(reference) not in ((), scores.shape[1:]):
        raise UsageError(f"reference needs {scores.shape[1]} values, not {reference!r}.")
    corner = _scores(np.broadcast_to(reference, (1, scores.shape[1])), maximize)[0]
    with jax.enable_x64(True):
        return float(_hypervolume(scores, corner))


def _scores(values: Any, maximize: Any) -> np.ndarray:
    points = np.asarray(values, float)
    if points.ndim != 2 or not points.size or np.shape(maximize) not in ((), points.shape[1:]):
        raise UsageError(
            f"Expected a row for each point and a column for each objective, not {points.shape}, "
            "and one direction, or one for each column."
        )
    return np.where(maximize, points, -points)
