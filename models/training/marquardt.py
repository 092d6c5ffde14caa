"""Levenberg-Marquardt on the free-run error, with each window's initial state fitted too."""

from typing import Any, Self

import jax
import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import cho_factor, cho_solve

from jaxevo.engine.linear import product
from jaxevo.engine.loops import compiled
from jaxevo.models.networks.network import Network
from jaxevo.models.networks.rollouts import lane_outputs, sensitivities, shaped_state
from jaxevo.models.training.windows import Windows

# One pass tries eight steps as lanes: no step, and three dampings at several lengths.
_DAMPINGS = np.array([0.2, 1.0, 8.0])
_DAMPING_OF_TRIAL = np.array([2, 0, 1, 2, 0, 1, 2, 2])
_LENGTH_OF_TRIAL = np.array([0, 1, 1, 1, 0.5, 0.5, 0.5, 0.1])
_DAMPING_AFTER_TRIAL = np.array([100, 0.2, 0.7, 6, 0.6, 2, 12, 40])
_FIRST_DAMPING, _LEAST_DAMPING = 0.03, 1e-14
_TOLERANCE, _PATIENCE = 1e-5, 4


class Fit(struct.PyTreeNode):
    """One start, between iterations.

    The cost is the mean squared error times (1 + penalty / samples). The penalty is `decay` times
    the sum of ((weights - centre) / spread)^2, plus the sum of (states / state_spread)^2. So it is
    a Gaussian prior, and fades where the fit is exact. A spread of 0 holds that number fixed.

    Attributes:
        whitening: The fit is to e(k) - whitening * e(k-1), in place of the errors e. Above 0 it
            keeps slow disturbances from being learnt as dynamics.
        states: The flat initial state of each window.
        error: The mean squared error of the fitted samples.
        held_out_error: That of the held-out ones.
        stalls: How many iterations in a row have gained next to nothing.
        layout: That of the network, where a shell is trained.
    """

    weights: Any
    centre: Any
    spread: Any
    decay: Any
    states: Any
    state_spread: Any
    whitening: Any = np.float64(0)
    damping: Any = np.float64(_FIRST_DAMPING)
    error: Any = np.float64(np.inf)
    held_out_error: Any = np.float64(np.inf)
    stalls: Any = np.int32(0)
    iterations: Any = np.int32(0)
    layout: Any = None

    @classmethod
    def start(
        cls,
        network: Network,
        windows: int,
        weights: np.ndarray,
        spread: Any,
        decay: float,
        state_spread: Any,
        centre: np.ndarray,
    ) -> Self:
        states = np.zeros((windows, network.state_size))
        return cls(
            weights=weights,
            centre=centre,
            spread=spread + np.zeros(network.size),
            decay=np.float64(decay),
            states=states,
            state_spread=state_spread + np.zeros(states.shape[1]),
        )

    @property
    def converged(self) -> Any:
        return self.stalls >= _PATIENCE

    def revived(self) -> Self:
        """Ready to go on after the data or the prior have changed."""
        return self.replace(stalls=np.int32(0), damping=np.clip(self.damping, 1e-7, _FIRST_DAMPING))


def improve(network: Network, windows: Windows, count: Any, fit: Fit, iterations: Any) -> Fit:
    """`fit` after `iterations` more on the first `count` windows, or fewer if it converges.

    A pure function, for `jit` and `vmap`. It wants float64.
    """
    last = fit.iterations + iterations
    in_use = (jnp.arange(len(windows)) < count)[:, None, None]
    samples = [jnp.maximum(jnp.sum(m & in_use), 1) for m in (windows.fitted, windows.held_out)]
    return lax.while_loop(
        lambda fit: (fit.iterations < last) & ~fit.converged,
        lambda fit: _iterate(network, windows, count, samples, fit),
        fit,
    )


compiled_improve = compiled(0)(improve)


@compiled(0)
def compiled_curvature(network: Network, windows: Windows, fit: Fit) -> Array:
    """J'J for the weights, in units of their spreads."""
    cell, chain = _cell_and_chain(network, fit)
    normal = _normal_equations(cell, windows, len(windows), fit, jnp.zeros(()))[0]
    return product(chain.T, product(normal[:-1, :-1], chain))


def _cell_and_chain(network: Network, fit: Fit) -> tuple[Any, Array]:
    """The cell, and how its coefficients change with the weights, in units of their spreads."""
    chain = jax.jacfwd(lambda w: ravel_pytree(network.cell(w))[0])(fit.weights)
    return network.cell(fit.weights).wired(fit.layout), chain * fit.spread


def _iterate(network: Network, windows: Windows, count: Any, samples: list[Array], fit: Fit) -> Fit:
    cell, chain = _cell_and_chain(network, fit)
    damping = fit.damping * samples[0]
    normal, responses, total = _normal_equations(cell, windows, count, fit, damping)

    noise, offset = total / samples[0], _in_units(fit.weights - fit.centre, fit.spread)
    curvature = product(chain.T, product(normal[:-1, :-1], chain))
    slope = product(normal[-1, :-1], chain) + fit.decay * noise * offset
    ridges = (damping * _DAMPINGS + fit.decay * noise)[:, None, None] * jnp.eye(len(slope))
    # One by one: batched LAPACK calls wait for XLA's threads, and two at once can deadlock.
    steps = jnp.stack([-cho_solve(cho_factor(curvature + ridge), slope) for ridge in ridges])
    steps = jnp.nan_to_num(steps)[_DAMPING_OF_TRIAL]

    moves = jnp.concatenate([product(chain, steps.T), jnp.ones((1, len(steps)))]) * _LENGTH_OF_TRIAL
    state_steps = -jnp.nan_to_num(product(responses, moves))
    states = fit.states[:, :, None] + fit.state_spread[:, None] * state_steps
    weights = fit.weights + fit.spread * steps * _LENGTH_OF_TRIAL[:, None]
    cells = network.cell(weights).wired(fit.layout)
    losses, errors, held_out = _trials(cells, windows, count, states, fit.whitening)

    penalties = fit.decay * jnp.sum(_in_units(weights - fit.centre, fit.spread) ** 2, axis=1)
    penalties += jnp.sum(_in_units(states, fit.state_spread[:, None]) ** 2, axis=(0, 1))
    costs = _nan_last(losses + noise * penalties)
    best = jnp.argmin(costs)
    has_gained = costs[best] < costs[0] * (1 - _TOLERANCE)
    return fit.replace(
        weights=weights[best],
        states=states[:, :, best],
        damping=jnp.clip(
            fit.damping * jnp.asarray(_DAMPING_AFTER_TRIAL)[best], _LEAST_DAMPING, 1e9
        ),
        error=_nan_last(errors[best]) / samples[0],
        held_out_error=_nan_last(held_out[best]) / samples[1],
        stalls=jnp.where(has_gained, 0, fit.stalls + 1),
        iterations=fit.iterations + 1,
    )


def _normal_equations(
    cell: Any, windows: Windows, count: Any, fit: Fit, damping: Array
) -> tuple[Array, Array, Array]:
    """[J e]'[J e] for the cell's coefficients, with each window's state eliminated.

    Also how each state answers a step of those coefficients, and the sum of squared errors.
    """
    size, states = ravel_pytree(cell)[0].size, fit.states.shape[1]

    def add(i: Array, sums: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        normal, responses, total = sums
        y, jacobian = sensitivities(cell, fit.states[i], windows.u[i])
        jacobian = _whitened(jacobian, windows.fitted[i], fit.whitening).reshape(y.size, -1)
        errors = _whitened((y - windows.y[i])[:, :, None], windows.fitted[i], fit.whitening).ravel()
        gram, slope = product(jacobian.T, jacobian), product(errors, jacobian)
        square = jnp.sum(errors**2)
        own = jnp.block([[gram[:size, :size], slope[:size, None]], [slope[None, :size], square]])
        if states:
            spread, noise = fit.state_spread, square / jnp.maximum(jnp.sum(windows.fitted[i]), 1)
            pull = spread * slope[size:] + noise * _in_units(fit.states[i], spread)
            link = jnp.concatenate([spread[:, None] * gram[size:, :size], pull[:, None]], axis=1)
            ridge = (noise + 1e-3 * damping / count + 1e-30) * jnp.eye(states)
            inner = spread[:, None] * gram[size:, size:] * spread + ridge
            response = cho_solve(cho_factor(inner), link)
            own, responses = own - product(link.T, response), responses.at[i].set(response)
        return normal + own, responses, total + square

    zeros = jnp.zeros((size + 1, size + 1)), jnp.zeros((len(windows), states, size + 1)), 0.0
    return lax.fori_loop(0, count, add, zeros)


def _trials(cells: Any, windows: Windows, count: Any, states: Array, whitening: Array) -> Array:
    """Each trial's sums of squared errors: whitened, plain, and held out."""
    lanes = states.shape[-1]

    def add(i: Array, sums: Array) -> Array:
        y = lane_outputs(cells, shaped_state(cells, states[i]), windows.u[i], lanes)
        errors = y - windows.y[i][:, :, None]
        plain = (jnp.where(m[i][:, :, None], errors, 0) for m in (windows.fitted, windows.held_out))
        kinds = (_whitened(errors, windows.fitted[i], whitening), *plain)
        return sums + jnp.stack([jnp.sum(kind.reshape(-1, lanes) ** 2, axis=0) for kind in kinds])

    return jnp.where(cells.is_stable(), lax.fori_loop(0, count, add, jnp.zeros((3, lanes))), np.inf)


def _whitened(values: Array, mask: Array, whitening: Array) -> Array:
    """For an array of shape (samples, outputs, columns), with zero outside `mask`."""
    follows = mask & jnp.pad(mask[:-1], ((1, 0), (0, 0)))
    before = jnp.pad(values[:-1], ((1, 0), (0, 0), (0, 0)))
    # The first error of a stretch has nothing to be predicted from, so it weighs less.
    first = jnp.where(mask[:, :, None], jnp.sqrt(1 - whitening**2) * values, 0)
    return jnp.where(follows[:, :, None], values - whitening * before, first)


def _in_units(values: Array, spread: Array) -> Array:
    return jnp.where(spread > 0, values / jnp.where(spread > 0, spread, 1), 0)


def _nan_last(costs: Array) -> Array:
    return jnp.where(jnp.isnan(costs), np.inf, costs)
