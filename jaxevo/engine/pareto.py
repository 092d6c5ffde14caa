"""Dominance, crowding and hypervolume. Scores have a row for each point, and higher is better."""

import functools
from typing import Any

import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.arrays import (
    computed_once,
    fetch,
    largest_in_tile,
    prefix_sums,
    repeat,
    row,
    take,
)
from jaxevo.engine.ordering import places
from jaxevo.errors import UsageError

MOST_POINTS, MOST_HYPERVOLUME_WORK = 20_000, 10**10
_WORD = 32


def columns(score: Array) -> list[Array]:
    """Each objective as a vector; a vector of scores is one objective."""
    return list(computed_once(tuple(score.reshape(len(score), -1).T)))


def _dominators(score: Array, violation: Array | None) -> Array:
    """For each point a column of words, with a bit for each point that dominates it."""
    size = len(score)
    if size > MOST_POINTS:
        raise UsageError(f"Dominance compares all pairs, so it takes up to {MOST_POINTS:,} points.")
    keys = columns(score) + ([] if violation is None else [-violation])
    # NaN pads the last word, since it dominates nothing.
    others = computed_once([_in_words(key, np.nan) for key in keys])
    words = jnp.zeros((others[0].shape[1], size), np.uint32)
    for bit in range(_WORD):
        pairs = [(other[bit][:, None], key[None]) for other, key in zip(others, keys, strict=True)]
        these, those = (None, None) if violation is None else pairs.pop()
        beats = functools.reduce(jnp.logical_and, (a >= b for a, b in pairs))
        beats &= functools.reduce(jnp.logical_or, (a > b for a, b in pairs))
        if these is not None:
            beats = (these > those) | ((these == those) & beats)
        words |= jnp.where(beats, np.uint32(1 << bit), np.uint32(0))
    return computed_once(words)


def _in_words(values: Array, padding: Any) -> Array:
    return jnp.pad(values, (0, -len(values) % _WORD), constant_values=padding).reshape(_WORD, -1)


def non_dominated(score: Array, violation: Array | None = None) -> Array:
    """Whether no other point is nowhere worse and somewhere better.

    Under constraints the smaller violation dominates (Deb et al. 2002).
    """
    return jnp.max(_dominators(score, violation), axis=0) == 0


def fronts(score: Array, violation: Array | None = None, enough: int | None = None) -> Array:
    """Each point's front, from 0. Once `enough` points have one, the rest share the last."""
    size, dominators = len(score), _dominators(score, violation)
    bits = (np.uint32(1) << np.arange(_WORD, dtype=np.uint32))[:, None]

    def is_short(front: Array) -> Array:
        return computed_once(jnp.sum(front < size, dtype=np.int32)) < (enough or size)

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        number, front = carry
        is_left = computed_once(_in_words(front, 0)) == size
        left = computed_once(jnp.sum(jnp.where(is_left, bits, np.uint32(0)), 0, np.uint32))
        is_free = computed_once(jnp.max(dominators & left[:, None], axis=0)) == 0
        return number + 1, jnp.where((front == size) & is_free & is_short(front), number, front)

    start = jnp.int32(0), jnp.full(size, size, np.int32)
    return lax.while_loop(lambda carry: largest_in_tile(is_short(carry[1])), peel, start)[1]


def crowding(score: Array, front: Array) -> Array:
    """The distance between each point's neighbours in its front, over the front's extent.

    It is the mean over objectives, and infinite at a front's ends. An objective in which the whole
    front is equal adds nothing.
    """
    size, objectives = len(score), columns(score)
    members = computed_once(jnp.zeros(size + 1, np.int32).at[front].add(1))
    last = take(prefix_sums(members), front) - 1
    first, last = computed_once((last + 1 - take(members, front), last))
    total = jnp.zeros(size, score.dtype)
    for column in objectives:
        place = places([-front, -column])
        ordered = computed_once(jnp.zeros_like(column).at[place].set(column, unique_indices=True))
        above, below, top, bottom = (
            fetch(ordered, i)
            for i in (jnp.minimum(place + 1, last), jnp.maximum(place - 1, first), last, first)
        )
        gap = jnp.where(
            (place == first) | (place == last), np.inf, (above - below) / (top - bottom)
        )
        total += jnp.where((top > bottom) | (first == last), gap, 0)
    return jnp.nan_to_num(total / len(objectives), posinf=np.inf)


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
