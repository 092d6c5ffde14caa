"""Any algorithm of evosax, if that is installed."""

import functools
import inspect
from typing import Any, Self

import jax
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.algorithms.settings import ShareOfExtent, population_size, step_in, step_size
from jaxevo.engine.arrays import choose
from jaxevo.engine.contracts import Algorithm
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number, Space, static
from jaxevo.errors import UsageError, look_up, unknown_name
from jaxevo.tags import stored_as

# The Stein variational strategies share `pop_size` among so many populations.
_STEIN_POPULATIONS = 2
# The ratio of the smallest radius of `GradientlessDescent` to its largest, as in evosax.
_RADIUS_RATIO = 0.005
_RESCALED = (
    "DiffusionEvolution",
    "GradientlessDescent",
    "iAMaLGaM_Full",
    "iAMaLGaM_Univariate",
    "RandomSearch",
    "xNES",
)


@stored_as("Evosax", "strategy pop_size sigma params")
class Evosax(Algorithm):
    """An evosax strategy by name. `params` replace fields of its default parameters."""

    strategy: str = static()
    pop_size: int = static(default=20)
    sigma: Number = None
    params: dict[str, Number] = struct.field(default_factory=dict)

    def suited_to(self, space: Space) -> Self:
        return self.replace(sigma=step_in(space, self.sigma))

    def evaluations(self, state: State) -> int:
        return self.pop_size

    @jax.default_matmul_precision("highest")
    def begin(self, space: Space, key: Array) -> State:
        strategy, params = self._made(space)
        x = space.scatter(key, self.pop_size, self.sigma)
        state = self._placed(State.initial(x, space, self.sigma), space.start(key))
        scaled = self._to_strategy(x, state)
        if _needs_population(strategy):
            inner = strategy.init(key, scaled, jnp.zeros(self.pop_size, x.dtype), params)
        elif hasattr(strategy, "num_populations"):
            inner = strategy.init(key, scaled[:_STEIN_POPULATIONS], params)
        else:
            inner = strategy.init(key, self._to_strategy(space.start(key)[None], state)[0], params)
        return self._with_step(state.remember(evosax=inner, asked=scaled))

    @jax.default_matmul_precision("highest")
    def propose(self, state: State, key: Array) -> tuple[Population, State]:
        strategy, params = self._made(state.space)
        asked, inner = strategy.ask(key, state.memory["evosax"], params)
        if _needs_population(strategy):
            asked = jnp.where(state.epoch == 0, state.memory["asked"], asked)
        x = state.space.confined(self._from_strategy(asked, state))
        state = state.remember(evosax=inner, asked=self._to_strategy(x, state))
        return Population.unscored(x, state.space), state

    @jax.default_matmul_precision("highest")
    def absorb(self, state: State, newborn: Population, key: Array) -> State:
        strategy, params = self._made(state.space)
        loss, asked = -newborn.merit, state.memory["asked"]
        loss = jnp.where(
            newborn.valid, loss, jnp.max(jnp.where(newborn.valid, loss, jnp.finfo(loss.dtype).min))
        )
        inner = strategy.tell(key, asked, loss, state.memory["evosax"], params)[0]
        if _needs_population(strategy):
            inner = choose(state.epoch == 0, strategy.init(key, asked, loss, params), inner)
        return self._with_step(state.replace(population=newborn).remember(evosax=inner))

    def _placed(self, state: State, start: Array) -> State:
        return state

    def _to_strategy(self, x: Array, state: State) -> Array:
        return x / state.proportions[None]

    def _from_strategy(self, asked: Array, state: State) -> Array:
        return asked * state.proportions[None]

    def _with_step(self, state: State) -> State:
        """Shows the step, as far as the strategy has adapted it, in `state.sigma`."""
        if (std := getattr(state.memory["evosax"], "std", None)) is None:
            return state
        step = jnp.sqrt(jnp.mean(jnp.square(std))) / self._first_std(state.base_sigma)
        return state.replace(sigma_gain=step.astype(state.sigma_gain.dtype))

    def _first_std(self, sigma: Number) -> Number:
        return jnp.mean(sigma)

    def _made(self, space: Space) -> tuple[Any, Any]:
        strategy, defaults = _strategy(self.strategy, self.pop_size, space.x0.size, space.x0.dtype)
        for name in self.params.keys() - vars(defaults).keys():
            raise unknown_name(f"parameter of {self.strategy}", name, vars(defaults))
        std = self._first_std(self.sigma)
        steps = {"std_init": std, "radius_max": std, "radius_min": _RADIUS_RATIO * std}
        if hasattr(defaults, "std_min"):
            # A limit that would clip the very first step is taken as relative to it.
            low, high = defaults.std_min, defaults.std_max
            steps["std_min"] = jnp.where(std < low, low * std, low)
            steps["std_max"] = jnp.where(std > high, high * std, high)
        steps = {name: value for name, value in steps.items() if hasattr(defaults, name)}
        return strategy, defaults.replace(**steps | self.params)


@stored_as("FixedStepEvosax")
class FixedStepEvosax(Evosax):
    """A strategy that reads its step from a `std_schedule`. Here `sigma` takes that place."""

    def propose(self, state: State, key: Array) -> tuple[Population, State]:
        # A schedule is part of the strategy's code, where each sigma would compile again.
        inner = state.memory["evosax"]
        inner = inner.replace(std=jnp.full_like(inner.std, jnp.mean(self.sigma)))
        sigma = jnp.asarray(self.sigma, state.base_sigma.dtype)
        return super().propose(state.replace(base_sigma=sigma).remember(evosax=inner), key)

    def _with_step(self, state: State) -> State:
        return state


@stored_as("RescaledEvosax")
class RescaledEvosax(Evosax):
    """A strategy with no parameter for its step. Its unit is `sigma`, its origin the start."""

    def _placed(self, state: State, start: Array) -> State:
        return state.remember(origin=start)

    def _to_strategy(self, x: Array, state: State) -> Array:
        unit = jnp.broadcast_to(state.base_sigma, x.shape)
        return (x - state.memory["origin"][None]) / jnp.where(unit > 0, unit, 1)

    def _from_strategy(self, asked: Array, state: State) -> Array:
        unit = jnp.broadcast_to(state.base_sigma, asked.shape)
        return state.memory["origin"][None] + unit * asked

    def _first_std(self, sigma: Number) -> Number:
        return 1.0


@functools.lru_cache(maxsize=256)
def _strategy(name: str, pop_size: int, dim: int, dtype: Any) -> tuple[Any, Any]:
    make = _strategies()[name]
    if name == "LM_MA_ES" and pop_size > 2 * dim:
        raise UsageError(f"{name} gives only NaN with a pop_size above twice dim, here {2 * dim}.")
    arguments: dict[str, Any] = {"population_size": pop_size}
    if _takes(make, "sampling_fn"):
        arguments["sampling_fn"] = lambda key: jax.random.normal(key, (dim,), dtype)
    if _takes(make, "num_populations"):
        size, rest = divmod(pop_size, _STEIN_POPULATIONS)
        if rest:
            raise UsageError(f"{name} has two populations, so pop_size must be even.")
        arguments = {"population_size": size, "num_populations": _STEIN_POPULATIONS}
    try:
        with jax.ensure_compile_time_eval():
            strategy = make(**arguments, solution=jnp.zeros(dim, dtype))
            return strategy, strategy.default_params
    except AssertionError as error:
        raise UsageError(f"{name} refuses pop_size={pop_size} with dim={dim}: {error}") from error


def _strategies() -> dict[str, Any]:
    try:
        from evosax.algorithms import algorithms
    except ImportError as error:
        raise UsageError(
            "algorithm='evosax' needs evosax: install jaxevo with the extra [evosax]."
        ) from error
    return dict(algorithms)


def _needs_population(strategy: Any) -> bool:
    return _takes(strategy.init, "population")


def _takes(function: Any, argument: str) -> bool:
    return argument in inspect.signature(function).parameters


def evosax(
    *,
    strategy: str = "CMA_ES",
    pop_size: int = 20,
    sigma: Any = None,
    params: dict[str, Any] | None = None,
) -> Evosax:
    """Any algorithm of evosax, named by `strategy`.

    Args:
        strategy: A name in `evosax.algorithms.algorithms`.
        pop_size: The number of offspring in an epoch.
        sigma: The step; the first one, if the strategy adapts it. None takes the problem's.
        params: Fields of the strategy's `Params`.
    """
    make = look_up("evosax strategy", strategy, _strategies())
    step = step_size(sigma)
    if strategy == "RandomSearch" and sigma is None:
        # It never moves, so the problem's small step would keep it near the start.
        step = ShareOfExtent(0.3)
    if strategy in _RESCALED:
        adapter: type[Evosax] = RescaledEvosax
    else:
        adapter = FixedStepEvosax if _takes(make, "std_schedule") else Evosax
    return adapter(strategy, population_size(pop_size, 2), step, dict(params or {}))
