"""Where candidates are trained side by side, and the work is counted."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import numpy as np

from jaxevo.engine.cores import on_every_core
from jaxevo.models.networks.network import Network
from jaxevo.models.networks.rollouts import has_few_states
from jaxevo.models.networks.simulation import Simulator
from jaxevo.models.training.marquardt import Fit, compiled_improve
from jaxevo.models.training.windows import Windows

# Ctrl-C is noticed between calls, so none should take much longer than this.
_WORK_IN_A_CALL = 1.0
# A strong prior would flatten a network before it has learnt anything.
_FIRST_DECAY = 0.3


@dataclass(frozen=True, eq=False)
class Candidate:
    """A network on its way to being trained.

    It trains inside a `host` that many candidates share, and so share a compiled program. The
    host's other weights are held at zero.

    Attributes:
        seen: How many windows its errors refer to.
        line: Shared by candidates that stem from one start or one search, and so err alike.
    """

    family: str
    network: Network
    host: Network
    fit: Fit
    seen: int = 0
    line: object = field(default_factory=object)

    @classmethod
    def of(
        cls,
        family: str,
        network: Network,
        host: Network,
        weights: np.ndarray,
        spread: Any,
        centre: Any,
        state_spread: Any = 2.0,
    ) -> Self:
        def hosted(values: Any) -> np.ndarray:
            whole = np.zeros(host.size)
            whole[network.places_in(host)] = values
            return whole

        first, spread, centre = map(hosted, (weights, spread, centre))
        return cls(
            family,
            network,
            host,
            Fit.start(host, 0, first, spread, _FIRST_DECAY, state_spread, centre),
        )

    @classmethod
    def around_zero(
        cls,
        family: str,
        network: Network,
        host: Network,
        weights: np.ndarray | None,
        random: np.random.Generator,
        slowest: float = 3.0,
        state_spread: float = 2.0,
    ) -> Self:
        """With a prior that keeps weights small. Random ones get time constants up to `slowest`."""
        if weights is None:
            params = network.unflatten(network.random_weights(1, random)[0])
            for name in (name for name in params if name.endswith("poles")):
                lags = np.exp(
                    random.uniform(np.log(0.3), np.log(slowest + 0.3), params[name].shape[1:])
                )
                params[name][0] = -np.arctanh(np.exp(-1 / lags))
            weights = network.per_weight(params)
        return cls.of(family, network, host, weights, 1.0, network.prior()[0], state_spread)

    def tuned(self, **settings: float) -> Self:
        """With another `decay` or `whitening`, and ready to train on."""
        numbers = {name: np.float64(value) for name, value in settings.items()}
        return replace(self, fit=self.fit.replace(**numbers).revived())

    @property
    def weights(self) -> np.ndarray:
        return self.fit.weights[self.network.places_in(self.host)]

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.fit.weights))

    @property
    def error(self) -> float:
        """The mean squared free-run error on held-out samples."""
        return float(self.fit.held_out_error)

    def simulator(self) -> Simulator:
        return Simulator(self.host, self.fit.weights, self.fit.layout)

    def residuals(self, windows: Windows) -> np.ndarray:
        """The errors on the windows that it has seen."""
        simulator = self.simulator()
        runs = [simulator.run(self.fit.states[i], windows.u[i]) for i in range(self.seen)]
        return windows.y[: self.seen] - np.stack(runs)


def varied(candidates: Sequence[Candidate], most: int) -> list[Candidate]:
    """Only the first `most` of each line."""
    kept, counts = [], Counter[object]()
    for candidate in candidates:
        counts[candidate.line] += 1
        kept += [candidate] * (counts[candidate.line] <= most)
    return kept


def best_first(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: candidate.error)


@functools.lru_cache(maxsize=1024)
def iteration_work(host: Network, samples: int) -> float:
    """An operation count for one iteration, scaled to about a second of one core."""
    rows, columns = host.state_size + host.outputs, host.size + host.state_size
    is_reversed = has_few_states(host.state_size, host.size)
    each = 0.15 + columns * (6e-5 * rows * (rows + 5) if is_reversed else 1.4e-4 * host.size)
    each += 3.5e-5 * host.outputs * columns**2
    return 1e-6 * (60 + samples * each + 8e-5 * host.size**3)


class Workshop:
    """Trains candidates on one set of windows. Use it within `in_float64_on_cpu`.

    Attributes:
        report: Takes each trained candidate, and the work that it took.
    """

    def __init__(self, windows: Windows, report: Callable[[Candidate | None, float], None]) -> None:
        self.windows, self.report = windows, report
        self._on_device = jax.device_put(windows)

    def windows_for(self, samples: float) -> int:
        """How many windows hold about so many samples."""
        return int(np.clip(round(min(samples, 1e12) / self.windows.length), 1, len(self.windows)))

    def work(self, host: Network, iterations: int, count: int) -> float:
        return iterations * iteration_work(host, count * self.windows.length)

    def train(
        self, candidates: Sequence[Candidate], iterations: int, count: int | None = None
    ) -> list[Candidate]:
        """The candidates after up to `iterations` more on the first `count` windows."""
        count = count or len(self.windows)
        # One candidate of each host goes first, so that the cores compile different programs.
        firsts = {c.host: i for i, c in reversed(list(enumerate(candidates)))}.values()
        order = sorted(range(len(candidates)), key=lambda i: i not in firsts)
        trained = [self._ready(candidate, count) for candidate in candidates]
        left = dict.fromkeys(order, iterations)
        while left:
            jobs = []
            for i, wanted in left.items():
                most = math.ceil(_WORK_IN_A_CALL / self.work(trained[i].host, 1, count))
                jobs.append((i, min(wanted, most)))
            fits = on_every_core(lambda job: self._advance(trained[job[0]], job[1], count), jobs)
            for (i, made), fit in zip(jobs, fits, strict=True):
                done = int(fit.iterations - trained[i].fit.iterations)
                trained[i], left[i] = replace(trained[i], fit=fit), left[i] - made
                self.report(trained[i], self.work(trained[i].host, done, count))
            left = {i: n for i, n in left.items() if n and not trained[i].fit.converged}
        return trained

    def _ready(self, candidate: Candidate, count: int) -> Candidate:
        fit = candidate.fit
        if len(fit.states) != len(self.windows):
            fit = fit.replace(states=np.zeros((len(self.windows), fit.states.shape[1])))
        return replace(candidate, fit=fit if candidate.seen == count else fit.revived(), seen=count)

    def _advance(self, candidate: Candidate, iterations: int, count: int) -> Fit:
        if candidate.fit.converged:
            return candidate.fit
        return jax.device_get(
            compiled_improve(candidate.host, self._on_device, count, candidate.fit, iterations)
        )
