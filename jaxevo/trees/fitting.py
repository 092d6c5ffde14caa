"""Two ways to fit the gains of a population."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.arrays import choose, repeat, row
from jaxevo.engine.contracts import Algorithm
from jaxevo.engine.space import Box, Number, Space
from jaxevo.engine.threefry import split
from jaxevo.tags import stored_as
from jaxevo.trees.grammar import Grammar
from jaxevo.trees.program import Program
from jaxevo.trees.rollouts import Recurrence, Stretches, error_products, for_each, normal_matrix

_FIRST_DAMPING, _AFTER_GAIN, _AFTER_LOSS, _AFTER_FIRST_LOSS = 1e-9, 0.05, 20.0, 0.03


@stored_as("Marquardt", "iterations tolerance")
class Marquardt(struct.PyTreeNode):
    """Levenberg-Marquardt on the sum of squared errors. Its first step is almost undamped, since
    most gains enter linearly.

    Attributes:
        iterations: The most steps.
        tolerance: It stops once a step promises less than this share of the sum.
    """

    iterations: Number = 6
    tolerance: Number = 1e-3

    def __call__(
        self, key: Array, grammar: Grammar, system: Recurrence, data: Stretches, *trees: Any
    ) -> Array:
        """The fitted parameters, given each individual's program, parameters and their count."""

        def one(own: tuple[Program, Array, Array]) -> Array:
            return self._descend(
                lambda p: normal_matrix(grammar, system, data, own[0], p, own[2]), *own[1:]
            )

        return for_each(one, trees)

    def _descend(self, normal_at: Callable[[Array], Array], start: Array, count: Array) -> Array:
        least = 30 * jnp.finfo(start.dtype).eps

        def turn(carry: Any) -> Any:
            turns, best, normal, trial, damping, _ = carry
            found = normal_at(trial)
            has_gained = found[-1, -1] < normal[-1, -1]
            best, normal = choose(has_gained, (trial, found), (best, normal))
            raised = jnp.maximum(damping * _AFTER_LOSS, _AFTER_FIRST_LOSS / (1 + turns) ** 4)
            damping = jnp.maximum(jnp.where(has_gained, damping * _AFTER_GAIN, raised), least)
            step = _solved(normal, damping, count)
            promise = jnp.sum(step * normal[-1, :-1])
            goes_on = (promise > self.tolerance * normal[-1, -1]) & (turns < self.iterations)
            return turns + 1, best, normal, best - step, damping, goes_on

        unknown = jnp.full((len(start) + 1,) * 2, np.inf, start.dtype)
        damping = jnp.asarray(_FIRST_DAMPING, start.dtype)
        first = jnp.int32(0), start, unknown, start, damping, self.iterations > 0
        return lax.while_loop(lambda carry: carry[-1], turn, first)[1]


def _solved(normal: Array, damping: Array, count: Array) -> Array:
    """(J'J + damping diag J'J)^-1 J'e in the first `count` unknowns, by elimination."""
    size = len(normal) - 1
    rows, columns = (lax.broadcasted_iota(np.int32, (size, size + 1), axis) for axis in (0, 1))
    tiny = jnp.finfo(normal.dtype).tiny ** 0.5
    both = jnp.where(rows == columns, normal[:-1] * (1 + damping) + tiny, normal[:-1])

    def eliminate(k: Array, both: Array) -> Array:
        pivot = row(both, k) / row(row(both, k), k)
        column = lax.dynamic_slice_in_dim(both, k, 1, 1, allow_negative_indices=False)
        return jnp.where(rows == k, pivot[None], both - column * pivot[None])

    return repeat(count, eliminate, both)[:, -1]


@stored_as("Search", "algorithm epochs reach")
class Search(struct.PyTreeNode):
    """Any algorithm, for `epochs` from the inherited gains, within -`reach` and `reach`.

    The book uses adaptive random search.
    """

    algorithm: Algorithm
    epochs: Number
    reach: Number = 10.0

    def __call__(
        self, key: Array, grammar: Grammar, system: Recurrence, data: Stretches, *trees: Any
    ) -> Array:
        programs, starts, _ = trees
        box = Box(*(jnp.full(starts.shape[1], sign * self.reach) for sign in (-1, 1)))

        def costs(own: tuple[Program, Array]) -> Array:
            sums = lax.map(lambda p: error_products(grammar, system, data, own[0], p), own[1])
            return jnp.nan_to_num(jnp.trace(sums.sum(axis=-1), 0, 1, 2), nan=np.inf)

        def begin(start: Array, key: Array) -> Any:
            space = Space(box.clip(start), bounds=box, step=0.1 * self.reach, domain=box)
            return self.algorithm.init(space, key)

        def epoch(turn: Array, carry: Any) -> Any:
            states, best, least = carry
            keys = split(key, 2 * len(starts), turn).reshape(2, len(starts), -1)
            trials, states = jax.vmap(self.algorithm.ask)(states, keys[0])
            found = for_each(costs, (programs, trials))
            winners = trials[np.arange(len(starts)), jnp.argmin(found, axis=1)], found.min(axis=1)
            states = jax.vmap(self.algorithm.tell)(states, found, keys[1])
            return states, *choose(winners[1] < least, winners, (best, least))

        states = jax.vmap(begin)(starts, split(key, len(starts), -1))
        return repeat(self.epochs, epoch, (states, starts, jnp.full_like(starts[:, 0], np.inf)))[1]
