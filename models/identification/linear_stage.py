"""The linear models, which also settle dead time and integrators for all the others."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxevo.models.data.conversion import Conversion
from jaxevo.models.data.regression import Pair
from jaxevo.models.data.timing import Record
from jaxevo.models.identification.dead_time import find_delays, is_broadband
from jaxevo.models.identification.state_space_starts import realisation_of, start_from
from jaxevo.models.identification.subspace import Realisation, realisations
from jaxevo.models.networks.recurrent import Linear
from jaxevo.models.training.windows import LONGEST, Windows, cuts
from jaxevo.models.training.workshop import Candidate, Workshop, best_first

ORDERS, _HIGH_ORDERS = (1, 2, 3, 4, 5, 6, 8), (10, 12, 16)
WHITENING = 0.9
_HORIZONS, _SHORT_DELAY = (3, 8, 24), 4
_SAMPLES, _ITERATIONS, _SCREENING = 8192, 30, 4
_LONGEST_FOR_SLOW_PLANTS = 2**14
# Ratios of mean squared errors.
_ABOUT_EQUAL, _CLEARLY_BETTER, _FAR_WORSE, _EXACT = 1.06, 0.8, 4.0, 1e-11


@dataclass(frozen=True, eq=False)
class Stage:
    """One way to present the data to networks, with the linear models fitted to it.

    Attributes:
        longest: The most samples in a window.
        shared: The arguments that every network of this plant takes.
        linear: The best linear model of each order.
    """

    records: Sequence[Record]
    conversion: Conversion
    longest: int
    shared: dict[str, Any]
    shop: Workshop
    linear: dict[int, Candidate]

    @functools.cached_property
    def pairs(self) -> list[Pair]:
        return [self.conversion.for_network(record) for record in self.records]

    @functools.cached_property
    def spans(self) -> list[tuple[int, int, int]]:
        """Each window's record, start and stop."""
        return cuts(list(map(len, self.records)), self.longest)

    @property
    def is_exact(self) -> bool:
        """Whether the baseline leaves nothing but rounding to explain."""
        return self.baseline.error < _EXACT

    @property
    def baseline(self) -> Candidate:
        """The linear model of the lowest order that is about as good as any."""
        least = min(candidate.error for candidate in self.linear.values())
        return next(
            c for _, c in sorted(self.linear.items()) if c.error <= _ABOUT_EQUAL * least + _EXACT
        )

    @property
    def slowest(self) -> float:
        """The baseline's longest time constant, in samples."""
        poles = np.linalg.eigvals(realisation_of(self.baseline, self.shop.windows)[0].a)
        return float(-1 / np.log(np.clip(np.abs(poles).max(), 0.1, 1 - 1e-9)))


Report = Callable[[Stage, Candidate | None, float], None]


def fit_linear(
    records: Sequence[Record],
    conversion: Conversion,
    random: np.random.Generator,
    work: float,
    report: Report,
    leaves_short_delays: bool = False,
) -> Stage:
    """Tries dead time, then integrators and longer windows where the plant is slow.

    Each attempt keeps within about `work`. An equation has lags for short delays, and may need an
    earlier input than any linear model does.
    """

    def attempt(conversion: Conversion, longest: int = LONGEST, **integrators: Any) -> Stage:
        pairs = [conversion.for_network(record) for record in records]
        shared = {
            "inputs": len(conversion.u_mean),
            "outputs": len(conversion.y_mean),
            **integrators,
        }
        shop = Workshop(Windows.validating(pairs, longest), lambda *news: report(stage, *news))
        stage = Stage(records, conversion, longest, shared, shop, {})
        _fit_orders(stage, ORDERS, random, work)
        return stage

    stage = attempt(conversion)
    delays = find_delays(stage.pairs)
    if leaves_short_delays:
        delays = np.where(delays > _SHORT_DELAY, delays - _SHORT_DELAY // 2, 0)
    if delays.any():
        delayed = attempt(replace(conversion, delays=delays))
        # Under a smooth input, any lag looks like a delay.
        margin = _ABOUT_EQUAL if is_broadband(stage.pairs, delays > 0) else _CLEARLY_BETTER
        stage = delayed if _pooled(delayed) <= margin * _pooled(stage) + _EXACT else stage
    if stage.slowest > stage.shop.windows.length / 10:
        gains, longest = (
            _integrators(stage),
            max(_LONGEST_FOR_SLOW_PLANTS // len(conversion.y_mean), LONGEST),
        )
        if max(map(len, records)) > LONGEST:
            stage = attempt(stage.conversion, longest)
        if any(gains):
            integrating = attempt(stage.conversion, stage.longest, integrators=gains)
            # A pole that the record cannot tell from 1 is better held there.
            is_at_one = stage.slowest > stage.shop.windows.length
            margin = _FAR_WORSE if is_at_one else _CLEARLY_BETTER
            if integrating.baseline.error <= margin * stage.baseline.error + _EXACT:
                stage = integrating
    if stage.baseline is stage.linear.get(ORDERS[-1]):
        _fit_orders(stage, _HIGH_ORDERS, random, work)
    return stage


def _pooled(stage: Stage) -> float:
    return min(3 * float(c.fit.error) + c.error for c in stage.linear.values())


def _fit_orders(
    stage: Stage, orders: Sequence[int], random: np.random.Generator, work: float
) -> None:
    host, shop = Linear(states=orders[-1], **stage.shared), stage.shop
    count, pairs = shop.windows_for(_SAMPLES), _without_validation(stage)

    def train(candidates: list[Candidate], iterations: int) -> list[Candidate]:
        affordable = math.ceil(work / len(candidates) / shop.work(host, 1, count))
        return shop.train(candidates, min(iterations, affordable), count)

    systems = [s for horizon in _HORIZONS for s in realisations(pairs, horizon, orders)]
    # These need no data, so even the shortest record has a start.
    systems += [_lags(order, shop.windows, random) for order in orders[:3]]
    starts = [
        start_from(s, 0.0, Linear(states=len(s.a), **stage.shared), host, random) for s in systems
    ]
    screened = sorted(train(starts, _SCREENING), key=lambda c: -c.fit.error)
    best = {candidate.network: candidate for candidate in screened}.values()
    variants = [c.tuned(whitening=whitening) for c in best for whitening in (0, WHITENING)]
    for candidate in best_first(train(variants, _ITERATIONS))[::-1]:
        stage.linear[candidate.network.states] = candidate  # type: ignore[attr-defined]


def _without_validation(stage: Stage) -> list[Pair]:
    """The stretches that are fitted, with integrating outputs as their increments."""
    windows, gains = stage.shop.windows, np.array(stage.shared.get("integrators", 0.0))
    pairs = []
    for u, y, fitted in zip(windows.u, windows.y, windows.fitted, strict=True):
        stop = len(y) - int(np.argmax(fitted.any(axis=1)[::-1]))
        y = np.where(fitted, y, np.nan)[:stop]
        increments = np.diff(y, axis=0, prepend=np.nan) / np.where(gains, gains, 1)
        pairs.append((u[:stop], np.where(gains, increments, y)))
    return pairs


def _lags(order: int, windows: Windows, random: np.random.Generator) -> Realisation:
    """First-order lags side by side, with random time constants."""
    u, outputs = windows.u[0], windows.y.shape[2]
    poles = np.exp(-1 / np.exp(random.uniform(0, np.log(max(len(u) / 10, 2)), order)))
    b = (1 - poles)[:, None] * random.standard_normal((order, u.shape[1]))
    c, d = random.normal(0, 0.1, (outputs, order)), np.zeros((outputs, u.shape[1]))
    return Realisation(np.diag(poles), b, c, d, random.standard_normal((len(u), order)), u)


def _integrators(stage: Stage) -> tuple[float, ...]:
    """A gain for each output whose step response still climbs steadily at a window's end."""
    system, length = (
        realisation_of(stage.baseline, stage.shop.windows)[0],
        stage.shop.windows.length,
    )
    identity = np.eye(len(system.a))

    def step_response(samples: int) -> np.ndarray:
        summed = np.linalg.solve(
            identity - system.a, identity - np.linalg.matrix_power(system.a, samples)
        )
        return np.linalg.norm(system.c @ summed @ system.b + system.d, axis=1)

    climbs = step_response(length) > 1.5 * step_response(length // 2)
    increments = np.concatenate([np.diff(y, axis=0) for _, y in stage.pairs])
    sizes = np.sqrt(np.nansum(increments**2, axis=0) / len(increments)) + 1e-12
    return tuple((climbs * 2.0 ** np.round(np.log2(sizes))).tolist())
