"""Least squares on lagged signals."""

from collections.abc import Sequence

import numpy as np

Pair = tuple[np.ndarray, np.ndarray]


def snippets(signals: Sequence[np.ndarray], length: int, most: int) -> np.ndarray:
    """Up to `most` evenly spread stretches of `length` samples, none across two records.

    The shape is (stretches, length, signals).
    """
    counts = [max(len(signal) - length + 1, 0) for signal in signals]
    chosen = np.linspace(0, sum(counts) - 1, min(most, sum(counts))).round().astype(int)
    edges = np.cumsum([0, *counts])
    parts = np.split(chosen, np.searchsorted(chosen, edges[1:-1]))
    return np.concatenate(
        [
            signal[(part - edge)[:, None] + np.arange(length)]
            for signal, part, edge in zip(signals, parts, edges, strict=False)
        ]
    )


def flat(stretches: np.ndarray) -> np.ndarray:
    return stretches.reshape(len(stretches), stretches.shape[1] * stretches.shape[2])


def regress(x: np.ndarray, y: np.ndarray, ridge: float = 1e-10) -> np.ndarray:
    """The coefficients of `y` on `x`. The ridge is a share of each column's own power."""
    gram = x.T @ x
    return np.linalg.solve(gram + np.diag(ridge * np.diag(gram) + 1e-30), x.T @ y)
