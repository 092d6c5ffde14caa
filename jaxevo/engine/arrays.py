"""Indexing, loops, prefix sums and searches in forms that XLA vectorises."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.backend import on_cpu

# LLVM unrolls, and so vectorises, a reduction up to about this length.
UNROLLED = 32
_BLOCK = 8
# XLA aborts on a barrier in a loop that is compiled as one kernel.
IN_ONE_KERNEL = ContextVar("IN_ONE_KERNEL", default=False)


def computed_once(tree: Any, *, on_gpu_too: bool = False) -> Any:
    """Stops XLA from computing `tree` again inside each of its consumers.

    On a GPU that is mostly cheaper than a trip through memory, and XLA weighs the two itself.
    """
    is_wanted = (on_gpu_too or on_cpu()) and not IN_ONE_KERNEL.get()
    return lax.optimization_barrier(tree) if is_wanted else tree


def take(tree: Any, indices: Array | np.ndarray) -> Any:
    """The rows `indices` of every array in `tree`. The indices must be in range."""
    return jax.tree.map(
        lambda leaf: (
            jnp.asarray(leaf).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
        ),
        tree,
    )


def fetch(tree: Any, indices: Array) -> Any:
    """`take` as a step of its own. Fused into a choice, a lookup does not vectorise."""
    return computed_once(take(tree, computed_once(indices)))


def choose(condition: Array, when_true: Any, when_false: Any) -> Any:
    """`where` over pytrees, with `condition` matching the leading axes."""

    def where(a: Array, b: Array) -> Array:
        trailing = (1,) * (jnp.ndim(a) - condition.ndim)
        return jnp.where(condition.reshape(condition.shape + trailing), a, b)

    return jax.tree.map(where, when_true, when_false)


@jax.custom_batching.custom_vmap
def largest_in_tile(value: Array) -> Array:
    """`value` in one run; under `vmap`, the largest among all runs, which is the same for each."""
    return value


@largest_in_tile.def_vmap
def largest_of_batch(size: int, batched: list[bool], value: Array) -> tuple[Array, bool]:
    return largest_in_tile(jnp.max(value, axis=0) if batched[0] else value), False


def when_any(needed: Array, costly: Callable[[], Any], otherwise: Any) -> Any:
    """`costly()` where `needed`. Under `vmap` it is skipped unless some run needs it."""
    return lax.cond(
        largest_in_tile(needed), lambda: choose(needed, costly(), otherwise), lambda: otherwise
    )


def repeat(count: Array | int, body: Callable[[Array, Any], Any], carry: Any) -> Any:
    """`fori_loop` as a `while_loop`, which unlike a scan keeps the runs on the last axis."""
    return lax.while_loop(
        lambda c: c[0] < count, lambda c: (c[0] + 1, body(*c)), (jnp.int32(0), carry)
    )[1]


def row(array: Array, index: Array) -> Array:
    """One row, by an index that is the same in all runs."""
    return lax.dynamic_index_in_dim(array, index, 0, False, allow_negative_indices=False)


def put(array: Array, index: Array, value: Array) -> Array:
    """`array` with `value` as one row."""
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def pair(first: Array, second: Array) -> Array:
    """`stack` of two arrays. XLA fuses this form with its neighbours and still vectorises."""
    return jnp.where(first_of_two(first.ndim + 1), first[None], second[None])


def first_of_two(ndim: int) -> np.ndarray:
    """True, then false, along the first axis. A constant, for which XLA compiles no kernel."""
    return np.array([True, False]).reshape(2, *[1] * (ndim - 1))


def first_true(flags: Array) -> Array:
    """The index of the first true flag, or the last index if there is none."""
    places = jnp.where(flags, lax.iota(np.int32, len(flags)), len(flags) - 1)
    return computed_once(jnp.min(places))


def prefix_sums(values: Array) -> Array:
    """`cumsum` of a vector of integers, as triangular sums within blocks."""
    size, values = len(values), computed_once(values, on_gpu_too=True)
    if size <= UNROLLED:
        return _triangular_sums(values)
    within = _triangular_sums(jnp.pad(values, (0, -size % _BLOCK)).reshape(-1, _BLOCK))
    within = computed_once(within)
    totals = within[:, -1]
    return computed_once(within + (prefix_sums(totals) - totals)[:, None]).reshape(-1)[:size]


def _triangular_sums(values: Array) -> Array:
    size = values.shape[-1]
    if not on_cpu():
        place = lax.iota(np.int32, size)
        kept = jnp.expand_dims(place <= place[:, None], tuple(range(values.ndim - 1)))
        return jnp.sum(jnp.where(kept, values[..., None, :], 0), axis=-1, dtype=values.dtype)
    # As loaded masks; on constant ones LLVM gives up vectorising.
    masks = computed_once(jnp.asarray(-np.tri(size, dtype=values.dtype).T))
    masks = jnp.expand_dims(masks, tuple(range(1, values.ndim)))
    return functools.reduce(jnp.add, (values[..., i : i + 1] & masks[i] for i in range(size)))


def count_at_most(ascending: Array, queries: Array) -> Array:
    """How many of `ascending` are at most each query, up to its length less one.

    Comparing with up to 32 evenly spaced entries needs no lookups; bisection does the rest.
    """
    last, block = len(ascending) - 1, 1
    while block * UNROLLED <= last:
        block *= 2
    ascending, queries = computed_once((ascending, queries))
    marks = computed_once(ascending[block - 1 : last : block], on_gpu_too=True)
    count = block * jnp.sum(marks[:, None] <= queries[None, :], axis=0, dtype=np.int32)
    while block > 1:
        block //= 2
        count = computed_once(count)
        probe = take(ascending, jnp.minimum(count + (block - 1), last))
        count = jnp.where(probe <= queries, count + block, count)
    return computed_once(jnp.minimum(count, last), on_gpu_too=True)
