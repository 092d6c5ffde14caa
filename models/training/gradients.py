"""Gradient descent: back-propagation and its dynamic extension, off-line and on-line.

Each is a pure function from a row of weights for each start to the same rows after training, and
the mean squared error before each epoch.
"""

import functools
from typing import Any

import jax
from jax import Array, lax
from jax import numpy as jnp
from jax.flatten_util import ravel_pytree

from jaxevo.engine.arrays import choose
from jaxevo.engine.linear import product
from jaxevo.models.networks.network import Network
from jaxevo.models.networks.rollouts import sensitive_step, shaped_state
from jaxevo.models.training.problem import mean_squared_errors
from jaxevo.models.training.windows import Windows

# Those of Demuth and Beale's toolbox, which the book used.
_GROWTH, _SHRINKING, _TOLERATED_RISE = 1.05, 0.7, 1.04


@functools.lru_cache(maxsize=64)
def optimizer(name: str, *settings: float) -> Any:
    """optax's, as the same object for the same settings, so that it is compiled once."""
    import optax

    return getattr(optax, name)(*settings)


def errors_and_gradients(network: Network, weights: Array, windows: Windows) -> tuple[Array, Array]:
    """Each row's mean squared error, and the gradient of half its sum of squared errors."""

    def add(sums: tuple[Array, Array], window: Windows) -> Any:
        alone, count = jax.tree.map(lambda a: a[None], window), jnp.sum(window.fitted)
        errors, pull_back = jax.vjp(
            lambda w: count * mean_squared_errors(network, w, alone), weights
        )
        return (sums[0] + errors, sums[1] + pull_back(jnp.full_like(errors, 0.5))[0]), None

    # Window by window, so that memory does not grow with the record.
    errors, gradients = lax.scan(add, (0 * weights[:, 0], 0 * weights), windows)[0]
    return errors / jnp.sum(windows.fitted), gradients


def descend(
    network: Network,
    epochs: int,
    optimizer: Any,
    weights: Array,
    windows: Windows,
    free: Any = True,
) -> tuple[Array, Array]:
    """One step of an optax `optimizer` in each epoch, for the weights that are `free`.

    Through filters, that gradient is the one of extended dynamic back-propagation (EDBP).
    """

    def epoch(carry: Any, _: None) -> Any:
        weights, memory = carry
        errors, gradients = errors_and_gradients(network, weights, windows)
        steps, memory = jax.vmap(optimizer.update)(gradients, memory, weights)
        return (weights + free * steps, memory), errors

    (weights, _), history = lax.scan(
        epoch, (weights, jax.vmap(optimizer.init)(weights)), None, epochs
    )
    return weights, history.T


def descend_adaptively(
    network: Network, epochs: int, rate: Array, weights: Array, windows: Windows
) -> tuple[Array, Array]:
    """The rate grows by 5% after a gain. A step to over 4% above the least error is undone, and
    the rate shrinks by 30%.
    """

    def epoch(carry: Any, _: None) -> Any:
        weights, errors, gradients, rate, least = carry
        trial = weights - rate[:, None] * gradients
        trial = (trial, *errors_and_gradients(network, trial, windows))
        is_kept = trial[1] <= _TOLERATED_RISE * least
        rate *= jnp.where(trial[1] < errors, _GROWTH, jnp.where(is_kept, 1, _SHRINKING))
        return (
            *choose(is_kept, trial, (weights, errors, gradients)),
            rate,
            jnp.fmin(least, trial[1]),
        ), errors

    first: Any = (
        weights,
        *errors_and_gradients(network, weights, windows),
        rate + 0 * weights[:, 0],
    )
    (weights, *_), history = lax.scan(epoch, (*first, first[1]), None, epochs)
    return weights, history.T


def descend_online(
    network: Network, epochs: int, optimizer: Any, weights: Array, windows: Windows
) -> tuple[Array, Array]:
    """EDBP with a step after every sample (Obuchowicz 2003, eq. 5.39).

    The states' sensitivities run forward in time beside the network, so nothing is stored.
    """

    def sample(carry: Any, data: Windows) -> Any:
        weights, memory, x, dx = carry
        cell, pull_back = jax.vjp(network.cell, weights)
        x, dx, y, dy = sensitive_step(cell, x, dx, data.u)
        error = jnp.where(data.fitted, y - data.y, 0)
        (gradient,) = pull_back(ravel_pytree(cell)[1](product(error, dy)))
        step, memory = optimizer.update(gradient, memory, weights)
        return (weights + data.fitted.any() * step, memory, x, dx), jnp.sum(error**2)

    def record(carry: Any, window: Windows) -> Any:
        cell = network.cell(carry[0])
        dx = jnp.zeros((network.state_size, ravel_pytree(cell)[0].size))
        rest = cell.rest(), shaped_state(cell, dx)
        carry, squares = lax.scan(sample, (*carry, *rest), window)
        return carry[:2], jnp.sum(squares)

    def epoch(carry: Any, _: None) -> Any:
        carry, squares = lax.scan(record, carry, windows)
        return carry, jnp.sum(squares) / jnp.sum(windows.fitted)

    def one(weights: Array) -> tuple[Array, Array]:
        (weights, _), history = lax.scan(epoch, (weights, optimizer.init(weights)), None, epochs)
        return weights, history

    return jax.vmap(one)(weights)
