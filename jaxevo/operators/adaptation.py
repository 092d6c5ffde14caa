"""Adaptation after each epoch: `(state) -> state`."""

from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import computed_once
from jaxevo.engine.population import State
from jaxevo.engine.space import Number, static
from jaxevo.errors import UsageError
from jaxevo.tags import stored_as

_LARGEST_GAIN = 1000


@stored_as("TrapTest", "trap_window trap_factor")
class TrapTest(struct.PyTreeNode):
    """Finds the population trapped if its mean has moved little (Obuchowicz 2003, section 2.1.1).

    Little is less than `trap_factor` (kappa) mutation steps in `trap_window` (t_T) epochs.
    """

    trap_window: int = static(default=10)
    trap_factor: Number = 2.0

    def init(self, key: Array, state: State) -> State:
        means = jnp.zeros((self.trap_window, *state.space.x0.shape), state.sigma.dtype)
        return state.remember(means=means, trapped=jnp.array(False))

    def __call__(self, state: State) -> State:
        mean, means = computed_once(state.population.mean()), state.memory["means"]
        step = jnp.maximum(state.deviation * state.proportions, jnp.finfo(mean.dtype).tiny)
        is_still = jnp.sum(((mean - means[0]) / step) ** 2) < state.space.dim * self.trap_factor**2
        trapped = computed_once(is_still & (state.epoch >= self.trap_window))
        return state.remember(means=jnp.concatenate([means[1:], mean[None]]), trapped=trapped)


def is_trapped(state: State) -> Array:
    if "trapped" not in state.memory:
        raise UsageError("This operator needs a TrapTest() in the adaptation slot.")
    return state.memory["trapped"]


@stored_as("VarianceAdaptation", "growth")
class VarianceAdaptation(struct.PyTreeNode):
    """SVA: multiplies sigma by `growth` (alpha) while trapped, and otherwise restores it.

    It also restores sigma past 1000 times its value, which the book does not guard against.
    """

    growth: Number = 1.1

    def __call__(self, state: State) -> State:
        gain = state.sigma_gain * self.growth
        return state.replace(
            sigma_gain=jnp.where(is_trapped(state) & (gain <= _LARGEST_GAIN), gain, 1)
        )
