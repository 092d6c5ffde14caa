"""Trees that feed a recurrence. Static data are the case without a state."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.arrays import put, repeat, row
from jaxevo.engine.backend import on_cpu
from jaxevo.engine.kernels import in_gpu_kernel
from jaxevo.engine.linear import product
from jaxevo.engine.loops import scan
from jaxevo.tags import stored_as
from jaxevo.trees.grammar import Forest, Grammar
from jaxevo.trees.interpreter import execute, slopes
from jaxevo.trees.program import FIELDS_WITH_LANES, Program, prepared, side_by_side

# LLVM unrolls shorter loops, and then does not vectorise them.
LANES = 128


@stored_as("Recurrence")
class Recurrence(struct.PyTreeNode):
    """What surrounds the trees in one step. Arrays have signals first and lanes last.

    By default the trees are functions of a sample's `signals`, and their values are the outputs.
    """

    @property
    def dependent(self) -> int:
        """How many of the variables, from the first on, depend on the state."""
        return 0

    def variables(self, state: Any, sample: Any) -> Array:
        return sample["signals"]

    def advance(self, state: Any, sample: Any, values: Array, extras: Array) -> tuple[Any, Array]:
        """The next state, and the outputs."""
        return state, values


class Stretches(NamedTuple):
    """Pieces of data, one in each lane.

    Attributes:
        start: The first state.
        samples: Arrays with a step in each row: the `targets` of the outputs, their `weights`, and
            whatever the recurrence reads.
        steps: How many of the rows are used.
    """

    start: Any
    samples: dict[str, Any]
    steps: Any

    @property
    def weighed(self) -> Array:
        """The number of samples that weigh, for each output."""
        weights = self.samples["weights"]
        is_used = (jnp.arange(len(weights)) < self.steps)[:, None, None]
        return jnp.sum((weights != 0) & is_used).astype(weights.dtype) / weights.shape[1]


def error_products(
    grammar: Grammar, system: Recurrence, data: Stretches, program: Program, parameters: Array
) -> Array:
    """The sum over the steps of e e' for the weighted errors e, in each lane."""

    def step(k: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        (state, total), sample = carry, _sample(data, k, carry[1].shape[2:])
        values = execute(grammar.functions, program, parameters, system.variables(state, sample))
        state, outputs = system.advance(state, sample, values, _extras(grammar, parameters))
        errors = _weighted(outputs - sample["targets"], sample["weights"])
        return state, total + errors[:, None] * errors[None]

    _, outputs, *own = data.samples["targets"].shape
    lanes = np.broadcast_shapes(tuple(own), parameters.shape[1:])
    start = jax.tree.map(lambda a: jnp.broadcast_to(a, (len(a), *lanes)), data.start)
    zeros = jnp.zeros((outputs, outputs, *lanes), parameters.dtype)
    return repeat(data.steps, step, (start, zeros))[1]


def normal_matrix(
    grammar: Grammar,
    system: Recurrence,
    data: Stretches,
    program: Program,
    parameters: Array,
    used: Array,
) -> Array:
    """[J e]'[J e] for the weighted errors e, and their derivatives J by `used` parameters."""
    count, own = len(parameters), system.dependent
    extras = _extras(grammar, parameters)
    by_extras = jnp.eye(count, grammar.extras, dtype=extras.dtype)[:, :, None]

    def step(k: Array, carry: tuple[Any, Any, Array]) -> tuple[Any, Any, Array]:
        (state, moves, total), sample = carry, _sample(data, k)
        variables, along = jax.linearize(lambda state: system.variables(state, sample), state)
        values, by_gain, by_variable = slopes(grammar.functions, program, parameters, variables)
        (state, outputs), onward = jax.linearize(
            lambda *known: system.advance(known[0], sample, *known[1:]), state, values, extras
        )

        def pushed(move: Any, change: Array, extra: Array) -> Any:
            moved = along(move)
            change = sum((by_variable[:, i] * moved[i][None] for i in range(own)), change)
            return onward(move, change, extra)

        moves, jacobian = jax.vmap(pushed, (1, 1, 0), 1)(moves, by_gain, by_extras)
        both = jnp.concatenate([jacobian, (outputs - sample["targets"])[:, None]], axis=1)
        both = _weighted(both, sample["weights"][:, None])
        return state, moves, _with_products(total, both.swapaxes(0, 1).reshape(count + 1, -1), used)

    moves = jax.tree.map(lambda a: jnp.zeros((len(a), count, *a.shape[1:]), a.dtype), data.start)
    zeros = jnp.zeros((count + 1, count + 1), parameters.dtype)
    return repeat(data.steps, step, (data.start, moves, zeros))[2]


def _with_products(total: Array, rows: Array, used: Array) -> Array:
    """`total` plus the products of all pairs of rows. Those from `used` to the last are zero."""
    if not on_cpu():
        return total + product(rows, rows.T)

    # Row by row: XLA would hand a whole product to a library, which one kernel cannot call.
    def add(i: Array, total: Array) -> Array:
        place = jnp.where(i < used, i, len(rows) - 1)
        return put(total, place, row(total, place) + product(rows, row(rows, place)))

    return repeat(used + 1, add, total)


def free_runs(grammar: Grammar, system: Recurrence, data: Stretches, forests: Forest) -> Array:
    """Each individual's sum of e e' over all the stretches, with the individuals in the lanes."""

    def tile(_: Any, own: Forest) -> tuple[None, Array]:
        program, parameters = side_by_side(grammar, own)

        def of_stretch(i: Array) -> Array:
            start, samples = jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, i, 1, -1), data[:2])
            stretch = Stretches(start, samples, data.steps)

            def of_lanes(instructions: Any, parameters: Array) -> Array:
                lanes = program._replace(**instructions)
                return error_products(grammar, system, stretch, lanes, parameters)

            instructions = {name: getattr(program, name) for name in FIELDS_WITH_LANES}
            return in_gpu_kernel(of_lanes, instructions, parameters)

        _, outputs, stretches = data.samples["targets"].shape
        if on_cpu():
            zeros = jnp.zeros((outputs, outputs, width), parameters.dtype)
            total = repeat(stretches, lambda i, total: total + of_stretch(i), zeros)
        else:
            total = jax.vmap(of_stretch)(jnp.arange(stretches)).sum(axis=0)
        return None, jnp.moveaxis(total, -1, 0)

    count = len(forests.codes)
    width = LANES if on_cpu() else count
    # Trees of like size share a tile, since it runs as long as its largest.
    order = jnp.argsort(jnp.sum(forests.codes != 0, axis=(1, 2)), descending=True)
    places = jnp.pad(order, (0, -count % width), "edge").reshape(-1, width)
    sums = scan(tile, None, jax.tree.map(lambda a: a[places], forests))[1]
    return sums.reshape(-1, *sums.shape[2:])[jnp.argsort(order)]


def values(grammar: Grammar, x: Array, rows: Array) -> Array:
    """The values of a population's trees, of shape (individuals, trees, rows), on a table."""
    if not on_cpu():
        return _values_on_gpu(grammar, grammar.unpack(x), rows.T.astype(x.dtype))
    programs = jax.vmap(lambda forest: prepared(grammar, forest))(grammar.unpack(x))
    count = len(rows)
    width = min(4 * LANES, -(-count // LANES) * LANES)
    blocks = jnp.pad(rows, ((0, -count % width), (0, 0))).reshape(-1, width, rows.shape[1])
    blocks = blocks.swapaxes(1, 2).astype(x.dtype)

    def one(own: tuple[Program, Array]) -> Array:
        found = lax.map(lambda block: execute(grammar.functions, *own, block), blocks)
        return found.swapaxes(0, 1).reshape(grammar.trees, -1)[:, :count]

    return for_each(one, programs)


def _values_on_gpu(grammar: Grammar, forests: Forest, variables: Array) -> Array:
    """In the form of free runs, whose few intermediate results fit in a thread's registers."""
    program, parameters = side_by_side(grammar, forests)

    def of_individual(instructions: Any, parameters: Array) -> Array:
        shared = program._replace(**jax.tree.map(lambda a: a[..., None], instructions))
        return in_gpu_kernel(
            lambda lanes: execute(grammar.functions, shared, parameters[:, None], lanes), variables
        )

    instructions = {name: getattr(program, name) for name in FIELDS_WITH_LANES}
    return jax.vmap(of_individual, -1)(instructions, parameters)


def for_each(function: Callable[[Any], Any], individuals: Any) -> Any:
    """A map. A CPU takes individuals in turn, so that each branches and stops on its own."""
    if not on_cpu():
        return jax.vmap(function)(individuals)
    return scan(lambda _, own: (None, function(own)), None, individuals)[1]


def _sample(data: Stretches, k: Array, lanes: tuple[int, ...] | None = None) -> dict[str, Array]:
    sample = jax.tree.map(lambda a: row(a, k), data.samples)
    if lanes is None:
        return sample
    return jax.tree.map(lambda a: jnp.broadcast_to(a, (len(a), *lanes)), sample)


def _extras(grammar: Grammar, parameters: Array) -> Array:
    own = parameters[: grammar.extras]
    return own[:, None] if own.ndim == 1 else own


def _weighted(values: Array, weights: Array) -> Array:
    return jnp.where(weights != 0, weights * values, 0)
