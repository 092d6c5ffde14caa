"""Linear state-space models by least squares alone, as starts for the free-run fit."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxevo.models.data.regression import Pair, flat, regress, snippets
from jaxevo.models.data.timing import filled

_ROWS, _LARGEST_POLE = 10_000, 1 - 1e-5


class Realisation(NamedTuple):
    """x' = a x + b u and y = c x + d u, with a sample of the states and inputs that it meets."""

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    d: np.ndarray
    x: np.ndarray
    u: np.ndarray

    def transformed(self, basis: np.ndarray) -> "Realisation":
        """The same system, with `basis @ new` for the old state."""
        inverse = np.linalg.inv(basis)
        a, b, c = inverse @ self.a @ basis, inverse @ self.b, self.c @ basis
        return self._replace(a=a, b=b, c=c, x=self.x @ inverse.T)

    def as_contraction(self) -> "Realisation":
        """Made stable, in a basis where `a` has a norm below 1 and the states are uncorrelated."""
        from scipy.linalg import schur, solve_discrete_lyapunov

        a = self.a
        if np.abs(np.linalg.eigvals(a)).max() > _LARGEST_POLE:
            a, rotation = schur(a)
            for block in _diagonal_blocks(a):
                radius = np.abs(np.linalg.eigvals(a[block])).max()
                a[block] *= min(1, _LARGEST_POLE / max(radius, 1) / max(radius, _LARGEST_POLE))
            a = rotation @ a @ rotation.T
        drive = self.b @ self.b.T
        drive += 1e-4 * np.diag(np.diag(drive) + 1e-3 * np.trace(drive) + 1e-12)
        values, vectors = np.linalg.eigh(solve_discrete_lyapunov(a, drive))
        root = vectors * np.sqrt(np.maximum(values, 1e-12 * values.max()))
        normal = self._replace(a=a).transformed(root)
        return normal.transformed(np.linalg.eigh(normal.x.T @ normal.x)[1][:, ::-1])


def _diagonal_blocks(form: np.ndarray) -> Iterator[Any]:
    start = 0
    while start < len(form):
        stop = start + 1 + (start + 1 < len(form) and form[start + 1, start] != 0)
        yield np.s_[start:stop, start:stop]
        start = stop


def realisations(
    records: Sequence[Pair], horizon: int, orders: Sequence[int]
) -> Iterator[Realisation]:
    """A model of each order that the data and the `horizon` allow.

    The states are the combinations of the past that best predict the future, given the future
    inputs (Van Overschee and De Moor's N4SID).
    """
    inputs = records[0][0].shape[1]
    lags = snippets([np.hstack([u, filled(y)]) for u, y in records], 2 * horizon, _ROWS)
    past, next_past = flat(lags[:, :horizon]), flat(lags[:, 1 : horizon + 1])
    regressors = np.hstack([past, flat(lags[:, horizon:, :inputs])])
    if len(lags) < 2 * regressors.shape[1]:
        return
    predictor = regress(regressors, flat(lags[:, horizon:, inputs:]), 1e-9)[: past.shape[1]]
    predicted = past @ predictor
    directions = np.linalg.eigh(predicted.T @ predicted)[1][:, ::-1]
    u, y = lags[:, horizon, :inputs], lags[:, horizon, inputs:]
    for order in (order for order in orders if order <= len(directions)):
        to_state = predictor @ directions[:, :order]
        to_state /= (past @ to_state).std(axis=0) + 1e-30
        x = past @ to_state
        whole = regress(np.hstack([x, u]), np.hstack([next_past @ to_state, y])).T
        top, bottom = whole[:order], whole[order:]
        yield Realisation(
            top[:, :order], top[:, order:], bottom[:, :order], bottom[:, order:], x, u
        )
