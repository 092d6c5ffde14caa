"""`vmap` with the batch kept on the last axis of every intermediate array.

XLA's CPU code vectorises along the last axis. `jax.vmap` moves the batch to the front, which
leaves ten or twenty elements there; with the runs last, every loop fills whole vectors. So this
walks the function's jaxpr and batches each step in place. A step with no rule here goes through
`jax.vmap`, so any JAX code gives the right result.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp
from jax.extend import core

from jaxevo.engine.arrays import UNROLLED, computed_once, largest_of_batch, take
from jaxevo.engine.jaxprs import bind

_ELEMENTWISE_NAMES = """
    abs acos acosh add and asin asinh atan atan2 atanh cbrt ceil clamp convert_element_type cos
    cosh div eq erf erf_inv erfc exp exp2 expm1 floor ge gt integer_pow is_finite le log log1p
    logistic lt max min mul ne neg not or pow rem round rsqrt select_n shift_left
    shift_right_arithmetic shift_right_logical sign sin sinh sqrt square sub tan tanh xor
"""
ELEMENTWISE = frozenset(_ELEMENTWISE_NAMES.split())
_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr"}
_GROUP = 10


class _Value(NamedTuple):
    array: Any
    batched: bool


def map_last(function: Callable[..., Any], batched: Sequence[Any]) -> Any:
    """`function(*batched)` for each position on the last axis of `batched`."""
    leaves = jax.tree.leaves(batched)
    width = leaves[0].shape[-1]
    one = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[:-1], leaf.dtype), batched)
    traced, shapes = jax.make_jaxpr(lambda one: function(*one), return_shape=True)(one)
    results = _walk(traced, [_Value(leaf, True) for leaf in leaves], width)
    return jax.tree.unflatten(
        jax.tree.structure(shapes), [_spread(value, width) for value in results]
    )


def _walk(closed: Any, arguments: list[_Value], width: int) -> list[_Value]:
    jaxpr = closed.jaxpr
    known = dict(zip(jaxpr.invars, arguments, strict=True))
    known |= {v: _Value(c, False) for v, c in zip(jaxpr.constvars, closed.consts, strict=True)}

    def read(var: Any) -> _Value:
        return _Value(var.val, False) if isinstance(var, core.Literal) else known[var]

    for step in jaxpr.eqns:
        results = _batch(step, [read(var) for var in step.invars], width)
        known.update(zip(step.outvars, results, strict=True))
    return [read(var) for var in jaxpr.outvars]


def _batch(step: Any, inputs: list[_Value], width: int) -> list[_Value]:
    name = step.primitive.name
    if name in _CALLS:
        return _walk(step.params[_CALLS[name]], inputs, width)
    if not any(value.batched for value in inputs):
        return [_Value(array, False) for array in bind(step, *(v.array for v in inputs))]
    if getattr(step.params.get("rule"), "rule", None) is largest_of_batch:
        return [_Value(jnp.max(inputs[0].array, axis=-1), False)]
    if name == "while" and (looped := _while(step, inputs, width)):
        return looped
    rule = _elementwise if name in ELEMENTWISE else _RULES.get(name, _through_vmap)
    return [_Value(array, True) for array in rule(step, inputs, width)]


def _spread(value: _Value, width: int) -> Array:
    if value.batched:
        return value.array
    shape = jnp.shape(value.array)
    return lax.broadcast_in_dim(value.array, (*shape, width), tuple(range(len(shape))))


def _through_vmap(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    axes = tuple(value.array.ndim - 1 if value.batched else None for value in inputs)
    return jax.vmap(lambda *arrays: bind(step, *arrays), axes, -1)(*(v.array for v in inputs))


def _elementwise(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    shape = (*step.outvars[0].aval.shape, width)

    def filled(value: _Value) -> Any:
        own = jnp.shape(value.array)
        if own == () or (value.batched and own == shape):
            return value.array
        axes = tuple(range(len(own) - value.batched)) + (len(shape) - 1,) * value.batched
        return lax.broadcast_in_dim(value.array, shape, axes)

    arrays = [filled(value) for value in inputs]
    if step.primitive.name in ("select_n", "clamp"):
        arrays = [jnp.broadcast_to(array, shape) for array in arrays]
    return bind(step, *arrays)


def _same_axes(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    """For steps whose axis numbers stay valid when one more axis follows."""
    return bind(step, *(_spread(value, width) for value in inputs))


def _broadcast(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    shape, axes = step.params["shape"], step.params["broadcast_dimensions"]
    return [lax.broadcast_in_dim(inputs[0].array, (*shape, width), (*axes, len(shape)))]


def _reshape(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    if step.primitive.name == "reshape" and step.params.get("dimensions") is not None:
        return _through_vmap(step, inputs, width)
    return [inputs[0].array.reshape(*step.outvars[0].aval.shape, width)]


def _slice(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    starts, limits, strides = (
        step.params[n] for n in ("start_indices", "limit_indices", "strides")
    )
    return [lax.slice(inputs[0].array, (*starts, 0), (*limits, width), strides and (*strides, 1))]


def _transpose(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    order = step.params["permutation"]
    return [lax.transpose(inputs[0].array, (*order, len(order)))]


def _reduce(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    operands, starts = inputs[: len(step.outvars)], inputs[len(step.outvars) :]
    if any(start.batched for start in starts):
        return _through_vmap(step, inputs, width)
    return bind(step, *(_spread(v, width) for v in operands), *(v.array for v in starts))


def _long_reduction(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    """A sum, maximum and so on, in stages short enough for LLVM to unroll."""
    array = inputs[0].array
    for axis in sorted(step.params["axes"], reverse=True):
        while array.shape[axis] > UNROLLED:
            groups, rest = divmod(array.shape[axis], _GROUP)
            head = lax.slice_in_dim(array, rest, None, axis=axis)
            tail = lax.slice_in_dim(array, 0, rest, axis=axis)
            head = head.reshape(*array.shape[:axis], groups, _GROUP, *array.shape[axis + 1 :])
            parts = bind(step, head, axes=(axis + 1,))
            if rest:
                parts.append(jnp.expand_dims(bind(step, tail, axes=(axis,))[0], axis))
            array = computed_once(jnp.concatenate(computed_once(parts), axis))
        (array,) = bind(step, array, axes=(axis,))
    return [array]


def _gather(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    source, picks = (var.aval.shape for var in step.invars)
    row, leading = source[1:], len(picks) - 1
    takes_rows = lax.GatherDimensionNumbers(tuple(range(leading, leading + len(row))), (0,), (0,))
    is_simple = (
        step.params["dimension_numbers"] == takes_rows
        and tuple(step.params["slice_sizes"]) == (1, *row)
        and step.params["mode"] == lax.GatherScatterMode.PROMISE_IN_BOUNDS
    )
    return (_rows if is_simple else _through_vmap)(step, inputs, width)


def _rows(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    """Whole rows by index, as one lookup in the flat array; XLA would transpose it twice."""
    source, picks = (var.aval.shape for var in step.invars[:2])
    if math.prod(source) * width >= 2**31:
        return _through_vmap(step, inputs, width)
    shape = (math.prod(picks), math.prod(source[1:]), width)
    indices = _spread(inputs[1], width).astype(np.int32).reshape(shape[0], 1, width)
    places = jnp.clip(indices, 0, source[0] - 1) * shape[1] + lax.broadcasted_iota(
        np.int32, shape, 1
    )
    if inputs[0].batched:
        places = places * width + lax.broadcasted_iota(np.int32, shape, 2)
    return [take(inputs[0].array.reshape(-1), places).reshape(*step.outvars[0].aval.shape, width)]


def _dot(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    """A short product as a multiplication and a sum, which vectorise over the runs."""
    (summed, other_summed), (paired, _) = step.params["dimension_numbers"]
    left, right = (var.aval for var in step.invars)
    if paired or len(summed) != 1 or left.shape[summed[0]] > UNROLLED:
        return _through_vmap(step, inputs, width)

    def product(a: Array, b: Array) -> Array:
        dtype = step.outvars[0].aval.dtype
        a, b = (
            jnp.moveaxis(a, summed[0], 0).astype(dtype),
            jnp.moveaxis(b, other_summed[0], 0).astype(dtype),
        )
        a, b = (
            a.reshape(a.shape + (1,) * (right.ndim - 1)),
            b.reshape((len(b),) + (1,) * (left.ndim - 1) + b.shape[1:]),
        )
        return computed_once(jnp.sum(a * b, axis=0, dtype=dtype))

    shapes = (jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in (left, right))
    return [value.array for value in _walk(jax.make_jaxpr(product)(*shapes), inputs, width)]


def _dynamic_slice(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    source, *starts = inputs
    if any(start.batched for start in starts):
        is_row = tuple(step.params["slice_sizes"]) == (1, *step.invars[0].aval.shape[1:])
        return _rows(step, inputs, width) if is_row else _through_vmap(step, inputs, width)
    places = [*(start.array for start in starts), np.zeros((), step.invars[1].aval.dtype)]
    return [
        lax.dynamic_slice(
            source.array, places, (*step.params["slice_sizes"], width), allow_negative_indices=False
        )
    ]


def _dynamic_update(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    """One whole row, as a scatter into the flat array; XLA would transpose it twice."""
    shape, row = step.invars[0].aval.shape, step.invars[1].aval.shape
    if row != (1, *shape[1:]) or math.prod(shape) * width >= 2**31:
        return _through_vmap(step, inputs, width)
    array, update, index = (_spread(value, width) for value in inputs[:3])
    size = math.prod(row)
    first = jnp.clip(index, 0, shape[0] - 1).astype(np.int32)[None] * (size * width)
    places = first + lax.iota(np.int32, size * width).reshape(size, width)
    written = (
        array.reshape(-1)
        .at[places]
        .set(
            update.reshape(size, width),
            mode="promise_in_bounds",
            unique_indices=True,
            wrap_negative_indices=False,
        )
    )
    return [written.reshape(array.shape)]


def _cond(step: Any, inputs: list[_Value], width: int) -> list[Array]:
    index, *operands = inputs
    if index.batched or "branches_platforms" in step.params:
        return _through_vmap(step, inputs, width)

    def follow(branch: Any) -> list[Array]:
        return [_spread(value, width) for value in _walk(branch, operands, width)]

    return lax.switch(index.array, [partial(follow, branch) for branch in step.params["branches"]])


def _while(step: Any, inputs: list[_Value], width: int) -> list[_Value] | None:
    """A loop that all runs leave together; None for any other."""
    test, body = step.params["cond_jaxpr"], step.params["body_jaxpr"]
    first, second = (
        step.params["cond_nconsts"],
        step.params["cond_nconsts"] + step.params["body_nconsts"],
    )
    for_test, for_body, carry = inputs[:first], inputs[first:second], inputs[second:]
    while True:
        flags = _reached(body, for_body + carry)
        if all(value.batched or not flag for value, flag in zip(carry, flags, strict=True)):
            break
        carry = [
            _Value(_spread(v, width), True) if flag else v
            for v, flag in zip(carry, flags, strict=True)
        ]
    if _reached(test, for_test + carry)[0]:
        return None

    def marked(arrays: list[Array]) -> list[_Value]:
        return [_Value(array, value.batched) for array, value in zip(arrays, carry, strict=True)]

    def turn(arrays: list[Array]) -> list[Array]:
        pairs = zip(_walk(body, for_body + marked(arrays), width), carry, strict=True)
        return [_spread(new, width) if old.batched else new.array for new, old in pairs]

    def goes_on(arrays: list[Array]) -> Array:
        return _walk(test, for_test + marked(arrays), width)[0].array

    return marked(lax.while_loop(goes_on, turn, [value.array for value in carry]))


def _reached(closed: Any, arguments: list[_Value]) -> list[bool]:
    """Which results may depend on a batched argument."""
    reached = {id(var) for var, v in zip(closed.jaxpr.invars, arguments, strict=True) if v.batched}
    for step in closed.jaxpr.eqns:
        if any(id(var) in reached for var in step.invars):
            reached.update(map(id, step.outvars))
    return [id(var) in reached for var in closed.jaxpr.outvars]


_RULES = {
    "cond": _cond,
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "broadcast_in_dim": _broadcast,
    "concatenate": _same_axes,
    "gather": _gather,
    "optimization_barrier": _same_axes,
    "reduce": _reduce,
    "reshape": _reshape,
    "slice": _slice,
    "squeeze": _reshape,
    "transpose": _transpose,
    "stack": _same_axes,
    "unstack": _same_axes,
    **{f"reduce_{kind}": _long_reduction for kind in ("sum", "prod", "max", "min", "and", "or")},
}
