"""Quality measures for adaptation (Obuchowicz 2003, section 4.2), gathered as a run goes.

Each is a weighted mean over epochs. "Best" is the best of the current population, without noise.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import take
from jaxevo.engine.contracts import Problem, as_arrays
from jaxevo.engine.population import Population
from jaxevo.engine.schedules import at_epoch
from jaxevo.engine.space import Number, static
from jaxevo.engine.threefry import as_key
from jaxevo.errors import UsageError
from jaxevo.tags import stored_as

# The weight of a measure that only the last epoch decides.
_LAST = None
Term = tuple[Array, Array | None]


@dataclass(frozen=True)
class Moment:
    """What the measures see of one epoch."""

    problem: Problem
    epoch: Array
    newborn: Population
    population: Population
    record_value: Array
    record_x: Array

    @functools.cached_property
    def best(self) -> Population:
        return take(self.population, self.population.best_index())

    @property
    def best_value(self) -> Array:
        return jnp.where(
            self.best.score > -np.inf, self.problem.space.signed(self.best.reported), np.nan
        )

    @property
    def found(self) -> tuple[Array, Array]:
        """The run's answer: its best of all, unless the landscape has moved on since."""
        return (
            (self.best_value, self.best.x)
            if self.problem.time_varying
            else (self.record_value, self.record_x)
        )

    @functools.cached_property
    def optimum(self) -> Array:
        return jnp.asarray(
            _needed(self.problem.optimum_at(self.epoch), "optimum"), self.best.score.dtype
        )

    @functools.cached_property
    def optimum_value(self) -> Array:
        evaluation = self.problem(self.optimum[None], self.epoch, as_key(0))
        return (evaluation.values if evaluation.exact is None else evaluation.exact)[0]

    @property
    def error(self) -> Array:
        return self.problem.space.signed(self.optimum_value - self.best_value)

    @property
    def distance(self) -> Array:
        return jnp.linalg.norm(self.best.x - self.optimum)

    @property
    def is_counted(self) -> Array:
        """The book's sums start at epoch 1."""
        return self.epoch > 0


@stored_as("Measures", "names period worst acceptable acceptable_distance average_optimum")
class Measures(struct.PyTreeNode):
    """Which measures to gather, and the numbers that some of them need.

    Attributes:
        period: The epochs between changes of the landscape (tau of eq. 4.9).
        worst: The worst objective value in the domain (eq. 4.6).
        acceptable: The worst objective value that satisfies (eq. 4.11).
        acceptable_distance: The greatest distance from the optimum that satisfies (eq. 4.12).
        average_optimum: The optimum of the landscape averaged over time (eq. 4.13).
    """

    names: tuple[str, ...] = static()
    period: Number | None = None
    worst: Number | None = None
    acceptable: Number | None = None
    acceptable_distance: Number | None = None
    average_optimum: Number | None = None

    def can_give(self, name: str, problem: Problem) -> bool:
        """Whether `problem` and these numbers are enough for the measure `name`."""

        def measure(problem: Problem, given: Measures) -> None:
            problem, epoch = problem.replace(**problem.draw(as_key(0))), jnp.int32(0)
            x = problem.space.x0[None]
            population = Population.unscored(x, problem.space)
            moment = Moment(problem, epoch, population, population, population.score[0], x[0])
            MEASURES[name](moment, at_epoch(given, epoch))

        try:
            jax.eval_shape(measure, *as_arrays((problem, self)))
        except UsageError:
            return False
        return True

    def updated(
        self, means: dict[str, Array], weights: dict[str, Array], moment: Moment
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        if moment.problem.space.objective_shape:
            raise UsageError("The measures are defined for one objective.")
        new_means, new_weights, now = {}, dict(weights), at_epoch(self, moment.epoch)
        for name in self.names:
            value, weight = MEASURES[name](moment, now)
            if weight is not _LAST:
                new_weights[name] = total = weights[name] + weight
                blended = means[name] + (value - means[name]) * (weight / total)
                value = jnp.where(
                    weight > 0, jnp.where(weights[name] > 0, blended, value), means[name]
                )
            new_means[name] = value
        return new_means, new_weights


def _needed(value: Number | None, setting: str) -> Number:
    if value is None:
        raise UsageError(f"One of these measures needs the setting {setting}=.")
    return value


def _online(moment: Moment, given: Measures) -> Term:
    """On-line performance: the mean of all evaluations."""
    newborn = moment.newborn
    mean = jnp.mean(newborn.reported, where=newborn.valid)
    return moment.problem.space.signed(mean), jnp.sum(newborn.valid).astype(mean.dtype)


def _offline(moment: Moment, given: Measures) -> Term:
    """Off-line performance: the mean of the best value."""
    return moment.best_value, jnp.array(True)


def _adaptation(moment: Moment, given: Measures) -> Term:
    """The mean ratio of the best value to the optimal one (eq. 4.4)."""
    return moment.best_value / moment.optimum_value, moment.is_counted


def _strict_adaptation(moment: Moment, given: Measures) -> Term:
    """The same, halved whenever the optimum is missed (eq. 4.5)."""
    ratio, weight = _adaptation(moment, given)
    return jnp.where(moment.error > 0, ratio / 2, ratio), weight


def _optimality(moment: Moment, given: Measures) -> Term:
    """The final value on a scale from the worst, 0, to the optimal, 1 (eq. 4.6)."""
    worst = _needed(given.worst, "worst")
    return (moment.found[0] - worst) / (moment.optimum_value - worst), _LAST


def _closeness(moment: Moment, given: Measures) -> Term:
    """1 less the final distance from the optimum, over the domain's diagonal (eq. 4.7)."""
    _needed(moment.problem.space.domain, "bounds")
    diagonal = jnp.linalg.norm(moment.problem.space.extent)
    return 1 - jnp.linalg.norm(moment.found[1] - moment.optimum) / diagonal, _LAST


def _tracking_error(moment: Moment, given: Measures) -> Term:
    """The mean distance of the best point from the optimum (eq. 4.8)."""
    return moment.distance, moment.is_counted


def _accuracy(moment: Moment, given: Measures) -> Term:
    """The mean error of the best value just before each change (eq. 4.9)."""
    return moment.error, (moment.epoch + 1) % _needed(given.period, "period") == 0


def _adaptability(moment: Moment, given: Measures) -> Term:
    """The mean error of the best value (eq. 4.10)."""
    return moment.error, jnp.array(True)


def _acceptability(moment: Moment, given: Measures) -> Term:
    """The mean shortfall of the best value from `acceptable` (eq. 4.11)."""
    shortfall = moment.problem.space.signed(
        _needed(given.acceptable, "acceptable") - moment.best_value
    )
    return jnp.maximum(shortfall, 0), moment.is_counted


def _acceptability_distance(moment: Moment, given: Measures) -> Term:
    """The mean excess of the best point's distance over `acceptable_distance` (eq. 4.12)."""
    radius = _needed(given.acceptable_distance, "acceptable_distance")
    return jnp.maximum(moment.distance - radius, 0), moment.is_counted


def _averaged_acceptability(moment: Moment, given: Measures) -> Term:
    """The mean distance of the best point from the optimum of the averaged landscape (eq. 4.13)."""
    centre = _needed(given.average_optimum, "average_optimum")
    return jnp.linalg.norm(moment.best.x - centre), moment.is_counted


MEASURES: dict[str, Callable[[Moment, Measures], Term]] = {
    measure.__name__.removeprefix("_"): measure
    for measure in (
        _online,
        _offline,
        _adaptation,
        _strict_adaptation,
        _optimality,
        _closeness,
        _tracking_error,
        _accuracy,
        _adaptability,
        _acceptability,
        _acceptability_distance,
        _averaged_acceptability,
    )
}
