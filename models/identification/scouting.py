"""The first round: many short trainings, more of them where they pay."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np

from jaxevo.models.identification.efforts import Effort
from jaxevo.models.identification.linear_stage import WHITENING, Stage
from jaxevo.models.networks.network import Network
from jaxevo.models.training.evolving import EXPLORER, evolve
from jaxevo.models.training.workshop import Candidate

Recipe = Callable[[], Candidate]
ITERATIONS, _SAMPLES = 25, 2048
_EXPLORING_EPOCHS, _EXPLORING_STEP, _EXPLORED_SAMPLES = 15, 0.1, 2048
_MOST_STARTS = 3000


@dataclass(frozen=True)
class Scout:
    """What a family's search works with.

    Unless it `insists`, one that costs too much is left out.
    """

    stage: Stage
    effort: Effort
    random: np.random.Generator
    insists: bool

    @property
    def count(self) -> int:
        """How many windows the first round uses."""
        return self.stage.shop.windows_for(_SAMPLES * 2 ** max(self.effort.breadth - 1, 0))

    @functools.cached_property
    def whitenings(self) -> list[float]:
        """None; a usual one; and for very smooth errors, the one that the linear model's show."""
        windows = self.stage.shop.windows
        errors = self.stage.baseline.residuals(windows)
        errors = np.where(windows.fitted[: len(errors)], errors, np.nan)
        own = 1 - np.nansum(np.diff(errors, axis=1) ** 2) / (2 * np.nansum(errors**2) + 1e-300)
        return [0, WHITENING] + [min(float(own), 0.9999)] * bool(own > 0.98)

    def work(self, candidate: Candidate, iterations: int = ITERATIONS) -> float:
        return self.stage.shop.work(candidate.host, iterations, self.count)

    def train(
        self, candidates: Sequence[Candidate], iterations: int = ITERATIONS
    ) -> list[Candidate]:
        return self.stage.shop.train(candidates, iterations, self.count)

    def fresh(self, family: str, network: Network, host: Network) -> Candidate:
        return Candidate.around_zero(family, network, host, None, self.random, self.slowest)

    @functools.cached_property
    def slowest(self) -> float:
        return min(self.stage.slowest, self.stage.shop.windows.length / 4)

    def explored(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Each moved to the best point that a population finds around it."""
        windows = jax.tree.map(lambda a: a[:1, :_EXPLORED_SAMPLES], self.stage.shop.windows)
        moved = dict(enumerate(candidates))
        for host in dict.fromkeys(candidate.host for candidate in candidates):
            places = [i for i, candidate in moved.items() if candidate.host == host]
            weights = np.stack([moved[i].fit.weights for i in places])
            steps = _EXPLORING_STEP * np.stack([moved[i].fit.spread for i in places])
            found = evolve(host, windows, weights, steps, EXPLORER, _EXPLORING_EPOCHS, self.random)
            for i, best, first in zip(places, found[0], weights, strict=True):
                best = best if np.isfinite(best).all() else first
                moved[i] = replace(moved[i], fit=moved[i].fit.replace(weights=best))
        return list(moved.values())

    def waves(
        self, recipes: Sequence[Recipe], work: float, explore: bool = False
    ) -> list[Candidate]:
        """Starts from every recipe at every whitening, then more from the best third of those.

        With `explore`, a population first moves every other start.
        """
        plans = [(recipe, whitening) for whitening in self.whitenings for recipe in recipes]
        trained: list[Candidate] = []
        for _ in range(2):
            starts, spent = [], 0.0
            for recipe, whitening in itertools.islice(itertools.cycle(plans), _MOST_STARTS):
                starts.append(recipe().tuned(whitening=whitening))
                if (spent := spent + self.work(starts[-1])) >= work / 2:
                    break
            if explore:
                starts[::2] = self.explored(starts[::2])
            wave = self.train(starts)
            ranked = np.argsort([candidate.error for candidate in wave])[: -(-len(wave) // 3)]
            plans, trained = [plans[i % len(plans)] for i in ranked], trained + wave
        return trained
