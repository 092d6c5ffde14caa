"""The space of a grammar's individuals, and random ones in it."""

from typing import Any, NamedTuple

import jax
import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import choose
from jaxevo.engine.population import State
from jaxevo.engine.space import Number, Space
from jaxevo.engine.threefry import split
from jaxevo.errors import UsageError
from jaxevo.tags import stored_as
from jaxevo.trees.grammar import EMPTY, Forest, Grammar
from jaxevo.trees.program import parameter_counts


class Tree(NamedTuple):
    codes: Array
    gains: Array


@stored_as("TreeSpace", "grammar first_functions seeds")
class TreeSpace(Space):
    """Individuals of a `grammar`, as vectors.

    Attributes:
        first_functions: The most functions in a random tree of the first population.
        seeds: Individuals that take the first places in it. A row of zeros leaves its place open.
    """

    grammar: Grammar = struct.field(kw_only=True)
    first_functions: Number = struct.field(default=6, kw_only=True)
    seeds: Any = struct.field(default=None, kw_only=True)

    @classmethod
    def of(cls, grammar: Grammar, **settings: Any) -> "TreeSpace":
        return cls(np.zeros(grammar.size), grammar=grammar, **settings)

    def scatter(self, key: Array, size: int, sigma: Number) -> Array:
        x = self.grammar.pack(random_forests(key, self.grammar, size, self.first_functions))
        if self.seeds is None:
            return x
        seeds = self.seeds[:size]
        return x.at[: len(seeds)].set(choose(seeds[:, 0] != EMPTY, seeds, x[: len(seeds)]))


def grammar_of(state: State) -> Grammar:
    if not isinstance(state.space, TreeSpace):
        raise UsageError("Genetic programming needs a problem of trees, such as EquationSearch's.")
    return state.space.grammar


def random_forests(key: Array, grammar: Grammar, count: int, most_functions: Number) -> Forest:
    """Trees of every size up to `most_functions`, in all shapes."""
    most = jnp.minimum(most_functions, (grammar.most_nodes - 1) // 2)
    draws = random_numbers(key, (count, grammar.trees), grammar.nodes)

    def one(draw: Any, odds: Array, most: Array) -> Tree:
        return random_tree(grammar, odds, draw, (draw[0][0] * (most + 1)).astype(np.int32))

    def forests(most: Array) -> Forest:
        trees = jax.vmap(jax.vmap(one, (0, 0, None)), (0, None, None))(draws, grammar.odds, most)
        return Forest(*trees, jnp.ones((count, grammar.extras), trees.gains.dtype))

    return within_limits(grammar, forests(most), forests(0 * most))


def random_numbers(key: Array, shape: tuple[int, ...], nodes: int) -> tuple[Array, ...]:
    """What `random_tree` needs. The first node has no use for its first share."""
    shares_key, gains_key = split(key)
    shares = sampling.uniform(shares_key, (2, *shape, nodes))
    return shares[0], shares[1], sampling.normal(gains_key, (*shape, nodes))


def random_tree(grammar: Grammar, odds: Array, draw: Any, functions: Array) -> Tree:
    """A tree with so many functions, or a leaf where the odds allow none."""
    shapes, symbols, gains = draw
    inner, leaves = odds[: grammar.first_leaf], odds[grammar.first_leaf :]
    options = drawn(inner, symbols), grammar.first_leaf + drawn(leaves, symbols)

    def node(carry: tuple[Array, Array], own: Any) -> tuple[Any, Array]:
        (owed, left), (share, function, leaf) = carry, own
        is_function = (left > 0) & ((owed == 1) | (share * (left + owed) < left))
        code = jnp.where(owed > 0, jnp.where(is_function, function, leaf), EMPTY)
        return (jnp.maximum(owed - 1, 0) + grammar.arity(code), left - is_function), code

    first = jnp.int32(1), jnp.where(jnp.any(inner), functions, 0).astype(np.int32)
    return Tree(lax.scan(node, first, (shapes, *options))[1], gains)


def drawn(odds: Array, shares: Array) -> Array:
    """An index for each share, which lies strictly between 0 and 1."""
    edges = jnp.cumsum(odds)
    found = jnp.searchsorted(edges, shares * edges[-1], method="compare_all")
    return jnp.minimum(found, len(odds) - 1).astype(np.int32)


def within_limits(grammar: Grammar, new: Forest, old: Forest) -> Forest:
    return choose(parameter_counts(grammar, new.codes) <= grammar.parameters, new, old)
