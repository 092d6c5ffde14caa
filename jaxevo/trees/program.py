"""Trees as lists of instructions.

An instruction applies a function to two operands, each times a gain, so leaves cost none. Each
result has a register of its own, except where trees run side by side. Those use registers again,
and need only the logarithm of a tree's size, since the larger operand of a node goes first.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import take
from jaxevo.trees.grammar import EMPTY, Forest, Grammar

COPY = 0
# The fields of a program from `side_by_side` that differ between individuals.
FIELDS_WITH_LANES = ("function", "left", "right", "target")


class Program(NamedTuple):
    """Arrays of shape (trees, instructions). A last axis, where there is one, holds individuals.

    Attributes:
        function: A function's code, or `COPY`.
        left: The first operand's row: the variables come first, then 1, then the registers.
        right: The second's.
        target: The register for the result.
        left_gain: The first operand's factor, as a place in the parameters. -1 stands for 1.
        right_gain: The second's.
        length: How many instructions each tree has.
    """

    function: Any
    left: Any
    right: Any
    target: Any
    left_gain: Any
    right_gain: Any
    length: Any


def register_count(instructions: int) -> int:
    """A tree needs r registers only from 2^r - 1 functions on."""
    return instructions.bit_length() - 1


def gain_places(grammar: Grammar, codes: Array) -> Array:
    """For each node of one individual, the place of its gain in the parameters, or -1.

    The extras come first.
    """
    is_free = jax.vmap(grammar.has_gain)(codes)
    places = jnp.cumsum(is_free.ravel(), dtype=np.int32).reshape(codes.shape)
    return jnp.where(is_free, places + (grammar.extras - 1), -1)


def parameter_count(grammar: Grammar, places: Array) -> Array:
    return grammar.extras + jnp.sum(places >= 0, dtype=np.int32)


def parameter_counts(grammar: Grammar, codes: Array) -> Array:
    """For each individual of a population."""
    return jax.vmap(lambda own: parameter_count(grammar, gain_places(grammar, own)))(codes)


def parameters_of(grammar: Grammar, forest: Forest, places: Array) -> Array:
    """One individual's extras and free gains, followed by zeros."""
    places = jnp.where(places < 0, grammar.parameters, places).ravel()
    extras = jnp.pad(forest.extras, (0, grammar.parameters - grammar.extras))
    return extras.at[places].set(forest.gains.ravel(), mode="drop")


def with_parameters(grammar: Grammar, forest: Forest, places: Array, values: Array) -> Forest:
    gains = jnp.where(places < 0, 1, take(values, jnp.clip(places, 0, len(values) - 1)))
    return Forest(forest.codes, gains, values[: grammar.extras])


def translate(grammar: Grammar, codes: Array, places: Array, reuses: bool = False) -> Program:
    """The program of one individual. `places` numbers its gains."""
    return jax.vmap(lambda own, gains: _translate(grammar, own, gains, reuses))(codes, places)


def prepared(grammar: Grammar, forest: Forest) -> tuple[Program, Array]:
    """One individual's program and parameters."""
    places = gain_places(grammar, forest.codes)
    return translate(grammar, forest.codes, places), parameters_of(grammar, forest, places)


def side_by_side(grammar: Grammar, forests: Forest) -> tuple[Program, Array]:
    """The program and the parameters that run a population with an individual in each lane."""

    def one(forest: Forest) -> tuple[Program, Array]:
        is_free = jax.vmap(grammar.has_gain)(forest.codes)
        places = jnp.where(is_free, np.arange(is_free.size).reshape(is_free.shape), -1)
        program = translate(grammar, forest.codes, places.astype(np.int32), reuses=True)
        read = jnp.stack([program.left_gain, program.right_gain]).ravel()
        gains = jnp.where(read < 0, 1, take(forest.gains.ravel(), jnp.maximum(read, 0)))
        return program, jnp.concatenate([forest.extras, gains])

    program, parameters = jax.vmap(one, out_axes=-1)(forests)
    # Every operand has a place of its own, the same in all lanes.
    places = jnp.arange(grammar.extras, len(parameters), dtype=np.int32).reshape(
        2, grammar.trees, -1
    )
    length = jnp.max(program.length, axis=-1)
    return program._replace(left_gain=places[0], right_gain=places[1], length=length), parameters


def _translate(grammar: Grammar, codes: Array, places: Array, reuses: bool) -> Program:
    count, arity, ends = len(codes), grammar.arity(codes), grammar.ends(codes)
    node = np.arange(count, dtype=np.int32)
    is_function = arity > 0
    holds = (node[:, None] <= node[None]) & (node[None] < ends[:, None])
    work = jnp.sum(holds.T & is_function[:, None], axis=0, dtype=np.int32)

    first = np.minimum(node + 1, count - 1)
    second = jnp.where(arity == 2, jnp.minimum(ends[first], count - 1), first)
    first_work, second_work = work[first], take(work, second)
    # A node in the operand that goes last waits for the other one, whose value holds a register.
    in_second = node[None] >= second[:, None]
    waits = holds & (node[:, None] < node[None]) & (arity == 2)[:, None]
    waits &= in_second == (first_work >= second_work)[:, None]
    delay = jnp.maximum(first_work, second_work)[:, None]
    both = jnp.sum(jnp.where(waits, 256 * delay + 1, 0), axis=0, dtype=np.int32)
    turn = (both >> 8) + work - 1
    register = both & 255 if reuses else turn

    rows = jnp.where(is_function, grammar.variables + 1 + register, codes - grammar.first_leaf)
    step = node[: grammar.nodes // 2 + 1]
    is_due = is_function[:, None] & (turn[:, None] == step[None])
    due = jnp.sum(jnp.where(is_due, node[:, None], 0), axis=0, dtype=np.int32)
    # The last instruction copies the root, times its gain. Any after it change nothing.
    is_own, is_over = step < work[0], step > work[0]
    left, right = (jnp.where(is_own, take(own, due), 0) for own in (first, second))
    return Program(
        jnp.where(is_own, take(codes, due), COPY),
        jnp.where(is_over | (codes[0] == EMPTY), grammar.variables + 1, take(rows, left)),
        jnp.maximum(take(rows, right), 0),
        jnp.where(is_own, take(register, due), 0) if reuses else jnp.asarray(step),
        jnp.where(is_over, -1, take(places, left)),
        jnp.where(is_own & (left != right), take(places, right), -1),
        work[0] + 1,
    )
