"""The default of `minimize`: restarts of several methods, ending in a local polish.

Quasi-Newton descents are cheap on smooth objectives and sample many basins. Line searches solve
sums over coordinates. CMA-ES with a growing population handles rugged and noisy ones.
"""

import numpy as np

from jaxevo.algorithms.covariance import CMAES, default_size
from jaxevo.algorithms.gradient_estimates import salomon
from jaxevo.engine.space import Box, Space
from jaxevo.optimize.coordinates import is_additive, search_line
from jaxevo.optimize.evolving import evolve
from jaxevo.optimize.local import descend
from jaxevo.optimize.objective import Objective

# Beyond this dimension a covariance matrix costs more than it learns.
_LARGEST_FULL_COVARIANCE = 300
# Populations are rows of a few sizes, so that restarts share compiled code.
_FIRST_CAPACITY, _CAPACITY_GROWTH = 32, 8
# Shares of the budget. These and the next were chosen on BBOB in 8 and 12 dimensions.
_ONE_DESCENT, _ALL_DESCENTS, _LINES, _POLISH = 0.05, 0.2, 0.25, 0.02
_FIRST_SIZE, _SIZE_GROWTH, _LARGEST_SIZE = 2, 3, 2048
_WIDE_STEP, _FINE_STEP = 0.15, 1e-4
_TINY = 1e-4


class Portfolio:
    def __init__(self, objective: Objective, seed: int) -> None:
        self._objective, self._generator = objective, np.random.default_rng(seed)
        space = objective.space
        self._dim, self._extent = space.x0.size, np.asarray(space.extent, float)
        around = Box(
            *(objective.admissible(space.x0 + side * self._extent / 2) for side in (-1, 1))
        )
        self._box = space.domain or around

    def search(self) -> None:
        """Spends the whole budget, unless the target is reached."""
        objective, budget = self._objective, self._objective.budget
        with objective.stage(budget - max(_POLISH * budget, min(20 * self._dim, budget // 10))):
            self._explore()
        while objective.left:
            with objective.stage(objective.left):
                descend(objective, objective.best_x, self._extent, central=True)
                self._evolve(objective.best_x, _FINE_STEP, default_size(self._dim))

    def _explore(self) -> None:
        objective, budget, dim = self._objective, self._objective.budget, self._dim
        start = np.asarray(objective.space.centre, float)
        for extent in self._first_extents():
            with objective.stage(max(_ONE_DESCENT * budget, min(50 * dim, budget / 2))):
                descend(objective, start, extent)
        per_line = int(min(_LINES * budget / dim, 1000)) - 20
        with objective.stage(budget):
            if (
                per_line > 10
                and not objective.constrained
                and is_additive(objective, self._box, self._generator)
            ):
                for coordinate in range(dim):
                    search_line(objective, self._box, coordinate, per_line)

        size, by_descents = _FIRST_SIZE * default_size(dim), 0
        while objective.left:
            self._evolve(start, _WIDE_STEP, size)
            while objective.left and by_descents < _ALL_DESCENTS * objective.count:
                before = objective.count
                with objective.stage(max(_ONE_DESCENT * budget, 20 * dim)):
                    descend(objective, self._anywhere(), self._extent)
                by_descents += objective.count - before
            # A population too large to converge in what is left would waste it.
            affordable = objective.left // (60 + 12 * dim)
            size = max(min(_SIZE_GROWTH * size, affordable, _LARGEST_SIZE), default_size(dim))
            start = self._anywhere(0.1)

    def _first_extents(self) -> list[np.ndarray]:
        """A tiny coordinate of an unbounded start may be nearly 0, or in other units, as farads."""
        space = self._objective.space
        sizes = np.abs(np.asarray(space.x0, float))
        is_tiny = (sizes > 0) & (sizes < _TINY * self._extent)
        if space.domain is not None or not is_tiny.any():
            return [self._extent]
        return [np.where(is_tiny, sizes, self._extent), self._extent]

    def _anywhere(self, margin: float = 0.0) -> np.ndarray:
        share = self._generator.uniform(margin, 1 - margin, self._dim)
        return (1 - share) * self._box.low + share * self._box.high

    def _evolve(self, start: np.ndarray, share: float, size: int) -> None:
        """One attempt from `start`, with a step of `share` of the extent."""
        objective, key = self._objective, self._generator.integers(0, 2**32, 2, np.uint32)
        space = Space(start.astype(float), bounds=objective.space.bounds)
        if self._dim > _LARGEST_FULL_COVARIANCE:
            with objective.stage(objective.budget / 4):
                evolve(objective, salomon(sigma=share * self._extent, pop_size=50), space, key)
            return
        capacity = _FIRST_CAPACITY
        while capacity < size:
            capacity *= _CAPACITY_GROWTH
        algorithm = CMAES(
            pop_size=capacity,
            first_size=size,
            sigma=share * self._extent,
            restarts=False,
            resolution=objective.resolution,
            rival=-objective.best_loss if objective.best_violation == 0 else -np.inf,
        )
        evolve(objective, algorithm, space, key, until_converged=True)
