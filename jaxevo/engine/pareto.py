"""Dominance, crowding and hypervolume. Scores have a row for each point, and higher is better."""

import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.arrays import computed_once, largest_in_tile, repeat, row
from jaxevo.errors import UsageError

MOST_POINTS, MOST_HYPERVOLUME_WORK = 20_000, 10**10


def columns(score: Array) -> list[Array]:
    """Each objective as a vector; a vector of scores is one objective."""
    return list(computed_once(tuple(score.reshape(len(score), -1).T)))


def dominance(score: Array, violation: Array | None = None) -> Array:
    """At [i, j], whether i is nowhere worse than j and somewhere better.

    Under constraints the smaller violation dominates (Deb et al. 2002).
    """
    if len(score) > MOST_POINTS:
        raise UsageError(f"Dominance compares all pairs, so it takes up to {MOST_POINTS:,} points.")
    no_worse, better = jnp.array(True), jnp.array(False)
    for column in columns(score):
        no_worse &= column[:, None] >= column[None]
        better |= column[:, None] > column[None]
    beats = no_worse & better
    if violation is not None:
        these, those = violation[:, None], violation[None]
        beats = (these < those) | ((these == those) & beats)
    return beats


def non_dominated(score: Array, violation: Array | None = None) -> Array:
    return ~jnp.any(dominance(score, violation), axis=0)


def fronts(score: Array, violation: Array | None = None, enough: int | None = None) -> Array:
    """Each point's front, from 0. Once `enough` points have one, the rest share the last."""
    size = len(score)
    beats = computed_once(dominance(score, violation).astype(np.int8))

    def is_short(front: Array) -> Array:
        return jnp.sum(front < size, dtype=np.int32) < (enough or size)

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        number, front = carry
        is_left = computed_once((front == size).astype(np.int8))
        is_beaten = jnp.max(beats & is_left[:, None], axis=0) > 0
        return number + 1, jnp.where((front == size) & ~is_beaten & is_short(front), number, front)

    start = jnp.int32(0), jnp.full(size, size, np.int32)
    return lax.while_loop(lambda carry: largest_in_tile(is_short(carry[1])), peel, start)[1]


def crowding(score: Array, front: Array) -> Array:
    """The distance between each point's neighbours in its front, over the front's extent.

    It is the mean over objectives, and infinite at a front's ends. A repeated point gets 0.
    """
    place, objectives = lax.iota(np.int32, len(score)), columns(score)
    together, is_earlier = front[:, None] == front[None], place[:, None] < place[None]
    same = together & is_earlier
    for column in objectives:
        same &= column[:, None] == column[None]
    is_repeat = computed_once(jnp.any(same, axis=0))
    counts = together & ~is_repeat[:, None]
    total = jnp.zeros(len(score), score.dtype)
    for column in objectives:
        others, own = column[:, None], column[None]
        is_above = (others > own) | ((others == own) & (place[:, None] > place[None]))
        is_below = (others < own) | ((others == own) & is_earlier)
        above = jnp.min(jnp.where(counts & is_above, others, np.inf), axis=0)
        below = jnp.max(jnp.where(counts & is_below, others, -np.inf), axis=0)
        top = jnp.max(jnp.where(together, others, -np.inf), axis=0)
        bottom = jnp.min(jnp.where(together, others, np.inf), axis=0)
        total += computed_once(jnp.where(top > bottom, (above - below) / (top - bottom), 0))
    is_alone = ~jnp.any(counts & (place[:, None] != place[None]), axis=0)
    total = jnp.where(is_alone, np.inf, jnp.nan_to_num(total / len(objectives), posinf=np.inf))
    return jnp.where(is_repeat, 0, total)


def hypervolume(score: Array, reference: Array) -> Array:
    """The volume between the points and a `reference` below them. Other points add nothing."""
    size, objectives = score.shape
    if size ** (objectives - 1) > MOST_HYPERVOLUME_WORK:
        raise UsageError(
            f"The exact hypervolume of {size:,} points in {objectives} objectives takes too long: "
            f"points ** (objectives - 1) must be at most {MOST_HYPERVOLUME_WORK:,}."
        )
    gains = score - reference[None]
    gains = jnp.where(jnp.all(gains > 0, axis=1, keepdims=True), gains, 0)
    if objectives == 1:
        return jnp.max(gains)
    gains = gains[jnp.argsort(-gains[:, 0])]
    widths = gains[:, 0] - jnp.append(gains[1:, 0], 0)
    return _volume(widths, gains[:, 1], list(gains[:, 2:].T))


def _volume(widths: Array, heights: Array, depths: list[Array]) -> Array:
    """By slices along the last objective, down to a staircase in the first two."""
    if not depths:
        return jnp.sum(widths * lax.cummax(heights))
    *others, depth = depths
    levels = jnp.sort(depth)
    thickness = jnp.diff(levels, prepend=0)

    def add(i: Array, total: Array) -> Array:
        reaching = jnp.where(depth >= row(levels, i), heights, 0)
        return total + row(thickness, i) * _volume(widths, reaching, others)

    return repeat(len(levels), add, jnp.zeros((), widths.dtype))
