"""Isolation by the directions in which known faults have moved the residuals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from jaxevo.fdi.detection.generator import Reading
from jaxevo.fdi.detection.smoothing import at_spans

_SPANS, _MOST_EXAMPLES = (2, 8, 32, 128), 400
# As squared sines: the angle below which directions count as alike, and beyond which as unknown.
_ALIKE, _UNKNOWN = 0.01, 0.6
_REVERSED, _TOLD_APART = 0.7, 0.1


def features(readings: Sequence[Reading], before: Any) -> np.ndarray:
    """Means over several spans, which show both where a fault acts and how suddenly it came."""
    own = [part for one in readings for part in (one.residuals.own, one.residuals.signals)]
    return at_spans(np.hstack(own).clip(-1e6, 1e6), _SPANS, 0 if before is None else before)


@dataclass(frozen=True)
class Signatures:
    """Unit vectors of scaled features, from the alarms of each labelled fault.

    Attributes:
        suspects: For each fault its name, or those of all that cannot be told from it.
    """

    names: list[str]
    suspects: list[str]
    scales: np.ndarray
    examples: list[np.ndarray]

    @classmethod
    def learnt(cls, healthy: np.ndarray, faults: dict[str, np.ndarray]) -> Self:
        scales = np.sqrt(np.mean(healthy**2, axis=0))
        scales = np.maximum(scales, 0.3 * scales[0]) + 1e-9
        units = [_directions(rows / scales)[0] for rows in faults.values()]
        picks = [
            np.unique(np.linspace(0, len(own) - 1, _MOST_EXAMPLES).astype(int)) for own in units
        ]
        names, examples = list(faults), [own[pick] for own, pick in zip(units, picks, strict=True)]
        signatures = cls(names, names, scales, examples)

        # A fault's rows must be nearer to its own from other times than to another fault's.
        margins = []
        for i, (rows, pick) in enumerate(zip(faults.values(), picks, strict=True)):
            is_near = np.abs(pick[:, None] - pick) < len(rows) // 4
            costs = signatures.costs(rows[pick], {i: is_near}, np.inf)[:, :-1]
            margins.append(np.mean(costs - costs[:, [i]], axis=0))
        is_alike = np.maximum(margins, np.transpose(margins)) < _TOLD_APART
        groups = connected_components(is_alike)[1]
        suspects = [" or ".join(np.array(names)[groups == own]) for own in groups]
        return cls(names, suspects, scales, examples)

    def costs(
        self,
        rows: np.ndarray,
        left_out: dict[int, np.ndarray] | None = None,
        reversal: float = _REVERSED,
    ) -> np.ndarray:
        """For each row, how badly each fault fits it, and last what an unknown one costs."""
        units, sizes = _directions(rows / self.scales)
        floor = _ALIKE + 0.5 * units.shape[1] / (sizes**2 + units.shape[1])
        costs = []
        for i, examples in enumerate(self.examples):
            cosines = np.where((left_out or {}).get(i, False), 0, units @ examples.T)
            # A sensor that has read too high may also read too low.
            ahead, back = (
                np.log(1 - np.clip(c, 0, 1) ** 2 + floor)
                for c in (cosines.max(axis=1), -cosines.min(axis=1))
            )
            costs.append(np.minimum(ahead, back + reversal))
        return np.column_stack([*costs, np.log(_UNKNOWN + floor)])


def _directions(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    flat = rows.reshape(len(rows), int(np.prod(rows.shape[1:])))
    sizes = np.linalg.norm(flat, axis=1) + 1e-300
    return flat / sizes[:, None], sizes
