"""Changing trees. Every change is one splice of prefix arrays."""

from typing import Any

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.engine.arrays import choose, take
from jaxevo.engine.population import Population, State
from jaxevo.engine.space import Number
from jaxevo.engine.threefry import split
from jaxevo.tags import stored_as
from jaxevo.trees.grammar import EMPTY, Forest, Grammar
from jaxevo.trees.space import Tree, drawn, grammar_of, random_numbers, random_tree, within_limits

MUTATIONS = ("subtree", "term", "operand", "factor", "function", "prune", "point")
_SUBTREE, _TERM, _OPERAND, _FACTOR, _FUNCTION, _PRUNE, _POINT = range(len(MUTATIONS))
_NEW_FUNCTIONS, _SLIGHT, _AT_ROOT = 3, 0.02, 0.15
# How often T is a plain product, and how often a subtree of another individual.
_PRODUCT, _BORROWED = 0.5, 0.25


@stored_as("SubtreeCrossover", "crossover_rate")
class SubtreeCrossover(struct.PyTreeNode):
    """Neighbours exchange a subtree of each tree with probability `crossover_rate` (theta_c)."""

    crossover_rate: Number = 0.8

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        grammar, size = grammar_of(state), population.size
        own, mate = grammar.unpack(population.x), np.minimum(np.arange(size) ^ 1, size - 1)
        place, coin = sampling.uniform(key, (2, size, grammar.trees))

        def one(tree: Tree, donor: Tree, own_share: Array, donors_share: Array) -> Tree:
            cut, graft = _subtree(grammar, tree, own_share), _subtree(grammar, donor, donors_share)
            return _spliced(grammar, tree, cut, (EMPTY, 1.0), (0, 0), donor, graft)

        trees = Tree(*own[:2])
        crossed = jax.vmap(jax.vmap(one))(trees, take(trees, mate), place, take(place, mate))
        is_crossed = take(coin, np.minimum(np.arange(size), mate)) < self.crossover_rate
        return _changed(grammar, population, own, choose(is_crossed, crossed, trees))


@stored_as("TreeMutation", "mutation_rate kinds")
class TreeMutation(struct.PyTreeNode):
    """Changes each tree at one node, with probability `mutation_rate` (theta_m).

    Attributes:
        kinds: The odds of each of `MUTATIONS`. For the subtree S at that node, a random tree T and
            a random function f, they give T (the book's); S + eT; f(S, T); S * (1 + eT) or
            S / (1 + eT); f(S); an operand of S; and S with another symbol. e starts near zero.
    """

    mutation_rate: Number = 0.6
    kinds: Number = (2.0, 4.0, 2.0, 2.0, 1.0, 4.0, 2.0)

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        grammar, (choice_key, tree_key) = grammar_of(state), split(key)
        own, shape = grammar.unpack(population.x), (population.size, grammar.trees)
        shares = sampling.uniform(choice_key, (*shape, 7))
        draws = random_numbers(tree_key, shape, 2 * _NEW_FUNCTIONS + 1)
        each = jax.vmap(lambda *tree: self._mutated(grammar, *tree))
        trees = Tree(*own[:2])
        others = jax.tree.map(lambda a: jnp.roll(a, 2, axis=0), trees)
        mutated = jax.vmap(each, (0, 0, None, 0, 0))(trees, others, grammar.odds, shares, draws)
        is_mutated = shares[:, :, -1] < self.mutation_rate
        return _changed(grammar, population, own, choose(is_mutated, mutated, trees))

    def _mutated(
        self, grammar: Grammar, tree: Tree, other: Tree, odds: Array, shares: Array, draw: Any
    ) -> Tree:
        arities, plus = grammar.arity(np.arange(len(odds))), grammar.code("+")
        is_allowed = {n: jnp.where((arities == n) & (arities > 0), odds, 0) for n in (1, 2)}
        products = jnp.where(grammar.is_named(np.arange(len(odds)), "*/"), odds > 0, 0.0)
        can_add, can_scale = odds[plus] > 0, (odds[grammar.constant] > 0) & jnp.any(products)
        has = [jnp.any(is_allowed[n]) for n in (1, 2)]
        is_possible = jnp.array([True, can_add, has[1], can_add & can_scale, has[0], True, True])
        kind = drawn(jnp.asarray(self.kinds) * is_possible, shares[0])

        is_wrapped = (kind >= _TERM) & (kind <= _FUNCTION)
        share = jnp.where(
            is_wrapped, jnp.maximum(shares[1] * (1 + _AT_ROOT) - _AT_ROOT, 0), shares[1]
        )
        start, end = cut = _subtree(grammar, tree, share)
        arity, gain = grammar.arity(tree.codes[start]), tree.gains[start]
        is_new_leaf = (kind >= _PRUNE) & (arity == 0)
        size = (draw[0][0] ** 2 * (min(_NEW_FUNCTIONS, (grammar.nodes - 1) // 2) + 1)).astype(
            np.int32
        )
        is_product = (odds[grammar.code("*")] > 0) & (shares[4] < _PRODUCT) & (kind != _SUBTREE)
        is_barred = is_product & (arities > 0) & (np.arange(len(odds)) != grammar.code("*"))
        new = random_tree(grammar, odds * ~is_barred, draw, jnp.where(is_new_leaf, 0, size))
        new = Tree(*(jnp.pad(a, (0, max(grammar.nodes - len(a), 0)))[: grammar.nodes] for a in new))
        first, last = _subtree(grammar, other, shares[5])
        places = first + np.arange(grammar.nodes)
        borrowed = take(other, jnp.minimum(places, grammar.nodes - 1))
        borrowed = borrowed._replace(codes=jnp.where(places < last, borrowed.codes, EMPTY))
        is_borrowed = is_wrapped & (shares[4] > 1 - _BORROWED)
        new = choose(is_borrowed, borrowed, new)
        is_slight = (kind == _TERM) | (kind == _FACTOR)
        first_gain = jnp.where(is_slight, _SLIGHT * new.gains[0], gain)
        # The donor is 1 + T, of which most kinds take T alone.
        donor = Tree(
            jnp.concatenate([jnp.array([plus, grammar.constant], np.int32), new.codes]),
            jnp.concatenate([jnp.ones(2, gain.dtype), first_gain[None], new.gains[1:]]),
        )
        has_donor = (kind <= _FACTOR) | is_new_leaf
        graft = 2 * (kind != _FACTOR), jnp.where(has_donor, 2 + jnp.sum(new.codes != EMPTY), 2)

        is_unary = (kind == _FUNCTION) | ((kind == _POINT) & (arity == 1))
        pool = jnp.where(
            kind == _FACTOR, products, jnp.where(is_unary, is_allowed[1], is_allowed[2])
        )
        head = jnp.where(kind == _TERM, plus, drawn(pool, shares[2]))
        head = jnp.where(is_wrapped | ((kind == _POINT) & (arity > 0)), head, EMPTY)
        head = jnp.where((kind == _POINT) & (arity > 0) & ~jnp.any(pool), tree.codes[start], head)

        middle = _end(grammar, tree.codes, start + 1)
        takes_second = (arity == 2) & (shares[3] < 0.5)
        operand = jnp.where(takes_second, middle, start + 1), jnp.where(takes_second, end, middle)
        kept = choose(kind == _PRUNE, operand, (start + (kind == _POINT), end))
        kept = choose((kind == _SUBTREE) | is_new_leaf, (start, start), kept)
        is_promoted = (kind == _PRUNE) & (np.arange(grammar.nodes) == kept[0]) & (arity > 0)
        tree = tree._replace(gains=jnp.where(is_promoted, gain * tree.gains, tree.gains))
        return _spliced(grammar, tree, cut, (head, gain), kept, donor, graft)


@stored_as("GainMutation", "gain_rate widest")
class GainMutation(struct.PyTreeNode):
    """For problems that do not fit gains: multiplies some by log-normal factors.

    Each individual draws how large they are, from `widest` down to a thirtieth of it.
    """

    gain_rate: Number = 0.4
    widest: Number = 1.5

    def __call__(self, key: Array, population: Population, state: State) -> Population:
        grammar, keys = grammar_of(state), split(key, 3)
        own = grammar.unpack(population.x)
        width = self.widest * 30 ** -sampling.uniform(keys[0], (population.size, 1, 1))
        factors = jnp.exp(width * sampling.normal(keys[1], own.gains.shape))
        is_changed = sampling.uniform(keys[2], own.gains.shape) < self.gain_rate
        gains = jnp.where(is_changed, factors * own.gains, own.gains)
        return population.replace(x=grammar.pack(own._replace(gains=gains)))


def _end(grammar: Grammar, codes: Array, start: Array) -> Array:
    """The place after the subtree at `start`."""
    place = np.arange(len(codes), dtype=np.int32)
    owed = jnp.cumsum(jnp.where(place < start, 0, grammar.arity(codes) - 1))
    return jnp.min(jnp.where(owed < 0, place + 1, len(codes)))


def _subtree(grammar: Grammar, tree: Tree, share: Array) -> tuple[Array, Array]:
    count = jnp.sum(tree.codes != EMPTY, dtype=np.int32)
    start = jnp.minimum((share * count).astype(np.int32), count - 1)
    return start, _end(grammar, tree.codes, start)


def _spliced(
    grammar: Grammar, tree: Tree, cut: Any, head: Any, kept: Any, donor: Tree, graft: Any
) -> Tree:
    """`tree` with the span `cut` replaced by a node `head`, its span `kept` and a donor's `graft`.

    If that would be too large, the tree is unchanged.
    """
    count, place = grammar.nodes, np.arange(grammar.nodes, dtype=np.int32)
    after_head = cut[0] + (head[0] != EMPTY)
    after_kept = after_head + kept[1] - kept[0]
    after_graft = after_kept + graft[1] - graft[0]
    rest = place - after_graft + cut[1]
    source = jnp.select(
        [place < cut[0], place < after_head, place < after_kept, place < after_graft, rest < count],
        [
            place,
            count,
            place - after_head + kept[0],
            place - after_kept + graft[0] + count + 2,
            rest,
        ],
        count + 1,
    )
    pools = zip(tree, head, (EMPTY, 1), donor, strict=True)
    new = Tree(
        *(take(jnp.concatenate([a, jnp.array([h, e], a.dtype), d]), source) for a, h, e, d in pools)
    )
    size = jnp.sum(tree.codes != EMPTY) + after_graft - cut[1]
    functions = jnp.sum(grammar.arity(new.codes) > 0)
    fits = jnp.maximum(size, 2 * functions + 1) <= jnp.minimum(grammar.most_nodes, count)
    return choose(fits, new, tree)


def _changed(grammar: Grammar, population: Population, old: Forest, trees: Tree) -> Population:
    return population.replace(
        x=grammar.pack(within_limits(grammar, Forest(*trees, old.extras), old))
    )
