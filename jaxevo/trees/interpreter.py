"""The one interpreter.

Variables lie on the first axis, and further axes are lanes. Lanes that share a tree, such as the
rows of a table, branch and index together. Where each lane has a tree of its own, as in a
population of free runs, the same steps choose by comparisons, which vectorise.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.arrays import put, repeat, row
from jaxevo.engine.backend import on_cpu
from jaxevo.trees.functions import Function
from jaxevo.trees.program import Program, register_count

Functions = tuple[Function, ...]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def execute(functions: Functions, program: Program, parameters: Array, variables: Array) -> Array:
    """Each tree's value, of shape (trees, *lanes)."""
    gains = _after_one(parameters)

    def one(own: Program) -> Array:
        if own.function.ndim > 1:
            return _in_own_lanes(functions, own, gains, variables)
        return row(_all_rows(functions, own, gains, variables), len(variables) + own.length)

    return _each_tree(one, program)


def slopes(
    functions: Functions, program: Program, parameters: Array, variables: Array
) -> tuple[Array, Array, Array]:
    """Each tree's value, and its derivatives by each parameter and by each variable.

    All come from one pass backwards through a tree.
    """
    gains, count = _after_one(parameters), len(variables)

    def backward(branch: Any, a: Array, b: Array, weight: Array, sums: Any, *others: Array) -> Any:
        left, right, is_one_row = others
        both = jax.vjp(branch, a * left, b * right)[1](weight)
        # A root has no slope at zero, where logged signals often rest.
        by_a, by_b = (jnp.where(jnp.abs(slope) < np.inf, slope, 0) for slope in both)
        first = sums[0] + by_a * left
        return (by_a * a, by_b * b), (first, jnp.where(is_one_row, first, sums[1]) + by_b * right)

    branches = [functools.partial(backward, branch) for branch in _branches(functions)]

    def one(own: Program) -> tuple[Array, Array, Array]:
        rows, last = _all_rows(functions, own, gains, variables), count + own.length

        def step(done: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            # Everything is read before anything is written, or XLA would copy the arrays.
            by_gain, by_row = carry
            code, left, right, _, *places = _instruction(own, own.length - 1 - done)
            read = row(rows, left), row(rows, right), row(by_row, last - done)
            sums, factors = (row(by_row, left), row(by_row, right)), _factors(gains, places)
            for_gains, for_rows = lax.switch(code, branches, *read, sums, *factors, left == right)
            for side, place in enumerate((left, right)):
                by_gain = put(by_gain, places[side] + 1, for_gains[side])
                by_row = put(by_row, place, for_rows[side])
            return by_gain, by_row

        seed = put(jnp.zeros_like(rows), last, jnp.ones_like(rows[0]))
        zeros = jnp.zeros((len(gains), *rows.shape[1:]), rows.dtype)
        by_gain, by_row = repeat(own.length, step, (zeros, seed))
        return row(rows, last), by_gain[1:], by_row[:count]

    return _each_tree(one, program)


@execute.defjvp
def _differentiated(functions: Functions, primals: Any, tangents: Any) -> tuple[Array, Array]:
    value, *derivatives = slopes(functions, *primals)

    def along(derivative: Array, tangent: Array) -> Array:
        lacking = (1,) * (derivative.ndim - 1 - tangent.ndim)
        return jnp.sum(derivative * tangent.reshape(1, *tangent.shape, *lacking), axis=1)

    return value, along(derivatives[0], tangents[1]) + along(derivatives[1], tangents[2])


def _all_rows(functions: Functions, own: Program, gains: Array, variables: Array) -> Array:
    """The variables, 1, and the result of each instruction of a tree that all lanes share."""

    def step(i: Array, rows: Array) -> Array:
        code, left, right, _, *places = _instruction(own, i)
        result = _applied(functions, code, row(rows, left), row(rows, right), gains, places)
        return put(rows, len(variables) + 1 + i, result)

    ones = jnp.ones((1 + len(own.left), *variables.shape[1:]), variables.dtype)
    return repeat(own.length, step, jnp.concatenate([variables, ones]))


def _in_own_lanes(functions: Functions, own: Program, gains: Array, variables: Array) -> Array:
    def step(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        (held, last), (code, left, right, _, *places) = carry, _instruction(own, i)
        # A result enters its register a turn later, or XLA would compute it again for each one.
        target = jnp.broadcast_to(row(own.target, jnp.maximum(i - 1, 0)), held.shape)
        held = jnp.where(lax.broadcasted_iota(np.int32, held.shape, 0) == target, last[None], held)
        a, b = (_chosen(place, [*variables, ones[0], *held]) for place in (left, right))
        return held, _applied(functions, code, a, b, gains, places)

    ones = jnp.ones((register_count(len(own.left)), *variables.shape[1:]), variables.dtype)
    return repeat(own.length, step, (ones, ones[0]))[1]


def _applied(
    functions: Functions, code: Array, a: Array, b: Array, gains: Array, places: Sequence[Array]
) -> Array:
    branches = [lambda a, b, g, h, f=f: f(a * g, b * h) for f in _branches(functions)]
    operands = (a, b, *_factors(gains, places))
    if not code.ndim:
        return lax.switch(code, branches, *operands)
    is_rare = [False, *(f.is_costly and on_cpu() for f in functions)]
    results = (
        lax.cond(jnp.any(code == own), branch, lambda a, *_: a, *operands)
        if rare
        else branch(*operands)
        for own, (branch, rare) in enumerate(zip(branches, is_rare, strict=True))
    )
    return _chosen(code, list(results))


def _instruction(own: Program, i: Array) -> list[Array]:
    return [row(field, i) for field in own[:-1]]


def _factors(gains: Array, places: Sequence[Array]) -> list[Array]:
    return [row(gains, place + 1) for place in places]


def _branches(functions: Functions) -> list[Callable[[Array, Array], Array]]:
    calls = [lambda a, b, f=f: f.compute(*(a, b)[: f.arity]) for f in functions]
    return [lambda a, b: a, *calls]


def _chosen(index: Array, options: Sequence[Array]) -> Array:
    """`options[index]` in each lane, by one test for each bit of the index."""
    bit = 1
    while len(options) > 1:
        is_odd = jnp.broadcast_to((index & bit) != 0, options[0].shape)
        pairs = zip(options[::2], options[1::2], strict=False)
        rest = options[len(options) // 2 * 2 :]
        options, bit = [*(jnp.where(is_odd, odd, even) for even, odd in pairs), *rest], 2 * bit
    return options[0]


def _each_tree(function: Callable[[Program], Any], program: Program) -> Any:
    def one(tree: Any) -> Any:
        return function(jax.tree.map(lambda field: row(field, tree), program))

    if len(program.length) == 1:
        return jax.tree.map(lambda a: a[None], one(0))
    shapes = jax.eval_shape(one, 0)
    empty = jax.tree.map(lambda a: jnp.zeros((len(program.length), *a.shape), a.dtype), shapes)
    return repeat(
        len(program.length),
        lambda tree, all_: jax.tree.map(lambda a, new: put(a, tree, new), all_, one(tree)),
        empty,
    )


def _after_one(parameters: Array) -> Array:
    return jnp.concatenate([jnp.ones_like(parameters[:1]), parameters])
