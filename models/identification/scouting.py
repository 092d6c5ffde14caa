"""The first round: many short trainings, more of them where they pay."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np

from jaxevo.models.identification.efforts import Effort
from jaxevo.models.identification.linear_stage import WHITENING, Stage
from jaxevo.models.networks.network import Network
from jaxevo.models.training.evolving import EXPLORER, evolve
from jaxevo.models.training.workshop import Candidate
from jaxevo.trees import Function

ITERATIONS, _SAMPLES = 25, 2048
_EXPLORING_EPOCHS, _EXPLORING_STEP, _EXPLORED_SAMPLES = 15, 0.1, 2048
_MOST_STARTS = 3000


class Recipe(NamedTuple):
    """A way to make random starts in one host."""

    host: Network
    make: Callable[[], Candidate]


# A recipe and a whitening.
Plan = tuple[Recipe, float]


@dataclass(frozen=True)
class Scout:
    """What a family's search works with.

    Unless it `insists`, one that costs too much is left out. `functions` and `lags` are the
    user's own for evolved equations.
    """

    stage: Stage
    effort: Effort
    random: np.random.Generator
    insists: bool
    functions: tuple[Function, ...] = ()
    lags: int | None = None

    @property
    def count(self) -> int:
        """How many windows the first round uses."""
        return self.stage.shop.windows_for(_SAMPLES * 2 ** max(self.effort.breadth - 1, 0))

    @property
    def may_feed_back(self) -> bool:
        """Fed its own output, an integrator would no longer be one."""
        return "integrators" not in self.stage.shared

    @functools.cached_property
    def whitenings(self) -> list[float]:
        """None; a usual one; and for very smooth errors, the one that the linear model's show."""
        windows = self.stage.shop.windows
        errors = self.stage.baseline.residuals(windows)
        errors = np.where(windows.fitted[: len(errors)], errors, np.nan)
        own = 1 - np.nansum(np.diff(errors, axis=1) ** 2) / (2 * np.nansum(errors**2) + 1e-300)
        return [0, WHITENING] + [min(float(own), 0.9999)] * bool(own > 0.98)

    def work(self, host: Network, iterations: int = ITERATIONS) -> float:
        return self.stage.shop.work(host, iterations, self.count)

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
        """Starts from the recipes at every whitening, then more from the best third of those.

        At first every host gets equal work, so small ones get more starts. With `explore`, a
        population moves every other start before it is trained.
        """
        plans = list(itertools.product(recipes, self.whitenings))
        plans = [plans[i] for i in self.random.permutation(len(plans))]
        shares = Counter({recipe.host for recipe in recipes})
        trained: list[Candidate] = []
        for _ in range(2):
            plans = self._paid_for(plans, shares, work / 2)
            starts = [recipe.make().tuned(whitening=whitening) for recipe, whitening in plans]
            if explore:
                starts[::2] = self.explored(starts[::2])
            trained += (wave := self.train(starts))
            ranked = np.argsort([candidate.error for candidate in wave])
            plans = [plans[i] for i in ranked[: -(-len(wave) // 3)]]
            shares = Counter(recipe.host for recipe, _ in plans)
        return trained

    def _paid_for(self, plans: list[Plan], shares: Counter[Network], work: float) -> list[Plan]:
        """Plans in turn, with the work divided among their hosts by `shares`."""
        hosts = list(dict.fromkeys(recipe.host for recipe, _ in plans))
        turns = {host: itertools.cycle([p for p in plans if p[0].host == host]) for host in hosts}
        spent, chosen = dict.fromkeys(hosts, 0.0), list[Plan]()
        while not chosen or (sum(spent.values()) < work and len(chosen) < _MOST_STARTS):
            host = min(hosts, key=lambda host: spent[host] / shares[host])
            spent[host] += self.work(host)
            chosen.append(next(turns[host]))
        return chosen
