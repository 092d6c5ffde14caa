"""Running a cell along a record."""

import itertools
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp
from jax.flatten_util import ravel_pytree

from jaxevo.engine.lanes import map_last
from jaxevo.engine.loops import scan
from jaxevo.models.networks.cells import Cell, State, weighted_sums


def flat_state(state: State) -> Array:
    return jnp.concatenate(jax.tree.leaves(state) or [jnp.zeros(0)])


def shaped_state(cell: Cell, flat: Array) -> State:
    """The inverse of `flat_state`. A cell without lanes takes those of `flat`."""
    leaves, structure = jax.tree.flatten(cell.rest())
    edges = np.cumsum([0, *(len(leaf) for leaf in leaves)])
    return jax.tree.unflatten(structure, [flat[a:b] for a, b in itertools.pairwise(edges)])


def flat_step(cell: Cell, x: Array, u: Array) -> Array:
    """The next flat state, followed by the outputs."""
    state, y = cell(shaped_state(cell, x), u)
    return jnp.concatenate([flat_state(state), y])


def lane_outputs(cell: Cell, state: State, u: Array, lanes: int) -> Array:
    """The outputs of a cell with lanes, of shape (samples, outputs, lanes)."""
    return scan(lambda state, u: cell(state, in_lanes(u, lanes)), state, u)[1]


def squared_errors(cell: Cell, state: State, u: Array, y: Array, mask: Array, lanes: int) -> Array:
    """Each lane's sum of squared errors over the outputs that `mask` marks. It stores none."""

    def step(carry: Any, sample: Any) -> tuple[Any, None]:
        (state, total), (u, y, mask) = carry, sample
        state, estimate = cell(state, in_lanes(u, lanes))
        return (state, total + jnp.where(mask[:, None], (estimate - y[:, None]) ** 2, 0)), None

    zeros = jnp.zeros((y.shape[1], lanes), y.dtype)
    return scan(step, (state, zeros), (u, y, mask))[0][1].sum(axis=0)


def in_lanes(array: Array, lanes: int) -> Array:
    return jnp.broadcast_to(array[..., None], (*array.shape, lanes))


def has_few_states(states: int, coefficients: int) -> bool:
    return 0 < 2 * states**2 <= coefficients


def sensitive_step(cell: Cell, x: Any, dx: Any, u: Array) -> tuple[Any, Any, Array, Array]:
    """One step of a state and of its derivatives: both anew, then the outputs and their own.

    Derivatives have a last axis for the cell's coefficients, followed by any other unknowns.
    """
    leaves, columns = (
        jax.tree.leaves(cell),
        max((d.shape[-1] for d in jax.tree.leaves(dx)), default=0),
    )
    coefficients = sum(leaf.size for leaf in leaves)
    if has_few_states(len(flat_state(x)), coefficients):
        return _through_own_jacobian(cell, x, dx, u)
    basis = jax.vmap(ravel_pytree(cell)[1], 1, -1)(
        jnp.eye(coefficients, columns or coefficients, dtype=u.dtype)
    )

    def tangents(dcell: Cell, dx: Any) -> Any:
        return jax.jvp(lambda cell, x: cell(x, u), (cell, x), (dcell, dx))[1]

    (x, y), (dx, dy) = cell(x, u), map_last(tangents, (basis, dx))
    return x, dx, y, dy


def _through_own_jacobian(cell: Cell, x: Any, dx: Any, u: Array) -> tuple[Any, Any, Array, Array]:
    """For few states and many coefficients, reverse mode gives the step's Jacobian more cheaply."""
    x, dx = flat_state(x), flat_state(dx)
    both, pull_back = jax.vjp(lambda cell, x: flat_step(cell, x, u), cell, x)
    by_cell, by_state = jax.vmap(pull_back)(jnp.eye(len(both), dtype=both.dtype))
    parts = [leaf.reshape(len(both), -1) for leaf in jax.tree.leaves(by_cell)]
    others = jnp.zeros((len(both), dx.shape[1] - sum(part.shape[1] for part in parts)), both.dtype)
    derivatives = lax.concatenate([*parts, others], 1) + weighted_sums(by_state.T[:, :, None], dx)
    x, dx = (shaped_state(cell, a[: len(x)]) for a in (both, derivatives))
    return x, dx, both[len(by_state.T) :], derivatives[len(by_state.T) :]


def sensitivities(cell: Cell, x: Array, u: Array) -> tuple[Array, Array]:
    """The outputs from the flat state `x`, and their derivatives by the coefficients and `x`."""

    def step(carry: tuple[Array, Array], u: Array) -> Any:
        x, dx, y, dy = sensitive_step(cell, *carry, u)
        return (x, dx), (y, dy)

    coefficients = ravel_pytree(cell)[0].size
    dx = jnp.eye(len(x), coefficients + len(x), coefficients, x.dtype)
    return scan(step, (shaped_state(cell, x), shaped_state(cell, dx)), u)[1]
