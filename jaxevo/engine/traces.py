"""What can be recorded of a run as it goes."""

from collections.abc import Callable

import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import choose, take
from jaxevo.engine.driver import Run


def _best(run: Run) -> Array:
    """The best value in the current population."""
    population = run.state.population
    best = take(population, population.best_index())
    values = jnp.where(best.score > -np.inf, run.state.space.signed(best.reported), np.nan)
    return jnp.diagonal(values) if values.ndim else values


def _best_so_far(run: Run) -> Array:
    """The best value of all epochs so far."""
    return run.result.best_value


def _mean(run: Run) -> Array:
    """The mean value of the current population, bad values left out."""
    population = run.state.population
    mean = jnp.mean(population.reported, axis=0, where=population.score > -np.inf)
    return run.state.space.signed(mean)


def _spread(run: Run) -> Array:
    """The root mean square deviation of a coordinate from the population's mean."""
    population = run.state.population
    deviations = population.x.astype(population.score.dtype) - population.mean()[None]
    return jnp.sqrt(jnp.sum(population.replace(x=deviations**2).mean()) / run.state.space.dim)


def _sigma(run: Run) -> Array:
    """The root mean square of the mutation step over the coordinates."""
    return jnp.sqrt(jnp.mean(run.state.population.traits.get("sigma", run.state.sigma) ** 2))


def _size(run: Run) -> Array:
    """The number of individuals."""
    return jnp.asarray(run.state.population.count)


def _evaluations(run: Run) -> Array:
    """The evaluations so far."""
    return run.result.evaluations


def _best_position(run: Run) -> Array:
    """The best individual of the current population, by the first objective."""
    return take(run.state.population.x, run.state.population.best_index().ravel()[0])


def _position(run: Run) -> Array:
    """The population's mean."""
    return run.state.population.mean()


def _population(run: Run) -> Array:
    """Every individual."""
    population = run.state.population
    if population.alive is None:
        return population.x
    return choose(population.alive, population.x, jnp.full(population.x.shape, np.nan))


TRACES: dict[str, Callable[[Run], Array]] = {
    "best": _best,
    "best_so_far": _best_so_far,
    "mean": _mean,
    "spread": _spread,
    "sigma": _sigma,
    "size": _size,
    "position": _position,
    "best_position": _best_position,
    "population": _population,
    "evaluations": _evaluations,
}
