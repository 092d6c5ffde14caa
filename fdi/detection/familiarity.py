"""How far a model is from where it has learnt. It errs more there, and that is no fault."""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from jaxevo.fdi.detection.smoothing import smoothed

_NEIGHBOURS, _MOST_POINTS, _PARTS, _MEMORY = 8, 4000, 4, 32
# So far beyond an output's span counts as much as the usual distance.
_MARGIN = 0.02


@dataclass(frozen=True)
class Familiarity:
    """The outputs in training, whitened, and the `usual` distance of new ones from them.

    Attributes:
        span: The lowest and the highest of each output, beyond which a plant may saturate.
    """

    points: np.ndarray
    whitening: np.ndarray
    usual: float
    span: np.ndarray

    @classmethod
    def of(cls, outputs: np.ndarray) -> Self:
        sizes, directions = np.linalg.eigh(np.atleast_2d(np.corrcoef(outputs.T)))
        whitening = directions / np.sqrt(sizes + 1e-3) / outputs.std(axis=0)[:, None]
        points = outputs[:: -(-len(outputs) // _MOST_POINTS)] @ whitening
        span = np.quantile(outputs, [0.002, 0.998], axis=0)
        parts = np.arange(len(points)) * _PARTS // len(points)
        distances = [
            cls(points[parts != k], whitening, 1, span)._distances(points[parts == k])
            for k in range(_PARTS)
        ]
        return cls(points, whitening, max(float(np.median(np.concatenate(distances))), 0.1), span)

    def allowance(self, outputs: np.ndarray, before: Any, most: float) -> tuple[Any, np.ndarray]:
        """The next state, and by what factor each row's errors may be larger."""
        distances = self._distances(outputs @ self.whitening) / self.usual
        beyond = np.abs(outputs - outputs.clip(*self.span)) / (np.ptp(self.span, axis=0) + 1e-300)
        distances = distances + beyond.max(axis=1) / _MARGIN
        squares = np.minimum(distances, np.sqrt(2 * most)) ** 2
        # An error outlasts its cause.
        lasting = smoothed(squares, _MEMORY, before or 0.0)
        return lasting[-1], np.minimum(np.hypot(1, np.maximum(squares, lasting)), most)

    def _distances(self, points: np.ndarray) -> np.ndarray:
        return self._tree.query(points, range(1, _NEIGHBOURS + 1))[0].mean(axis=1)

    @functools.cached_property
    def _tree(self) -> Any:
        return KDTree(self.points)

    def as_stored(self) -> list[Any]:
        return [self.points, self.whitening, self.usual, self.span]
