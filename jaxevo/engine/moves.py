"""Steps of a jaxpr that only move numbers about, for code that unrolls arrays into scalars.

Call these with float64 enabled, and outside any trace.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxevo.engine.jaxprs import bind

# Any operands besides those moved are indices.
_MOVED_OPERANDS = {
    **dict.fromkeys(("broadcast_in_dim", "reshape", "squeeze", "transpose", "rev", "copy"), (0,)),
    **dict.fromkeys(("slice", "split", "unstack", "tile", "dynamic_slice", "gather"), (0,)),
    **dict.fromkeys(("dynamic_update_slice", "pad"), (0, 1)),
    "scatter": (0, 2),
}


def moved_operands(step: Any) -> Sequence[int]:
    """Which of its operands `step` rearranges; none, if it computes."""
    if step.primitive.name in ("concatenate", "stack"):
        return range(len(step.invars))
    return _MOVED_OPERANDS.get(step.primitive.name, ())


def rearranged(step: Any, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The results of a move, for arrays of anything. Its indices must be numbers.

    Raises:
        IndexError: If an index lies out of bounds, so that JAX would fill in a value.
    """
    if in_numpy := _IN_NUMPY.get(step.primitive.name):
        results = in_numpy(*operands, **step.params)
        results = results if step.primitive.multiple_results else [results]
        return [np.asarray(result, operands[0].dtype) for result in results]

    # JAX moves serial numbers in place of the elements, which shows where each one goes.
    serials = list(operands)
    pool = operands[0].ravel()[:0]
    for position in moved_operands(step):
        moved = operands[position]
        serials[position] = len(pool) + np.arange(moved.size, dtype=float).reshape(moved.shape)
        pool = np.concatenate([pool, moved.ravel()])
    changed = {"fill_value": np.nan} if "fill_value" in step.params else {}
    places = [np.asarray(place) for place in bind(step, *serials, **changed)]
    if any(np.isnan(place).any() for place in places):
        raise IndexError("an index is out of bounds")
    return [np.asarray(pool[place.astype(int)], pool.dtype) for place in places]


def _broadcast(array: np.ndarray, shape: Any, broadcast_dimensions: Any, **_: Any) -> np.ndarray:
    added = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(array, added), shape)


def _reshape(array: np.ndarray, new_sizes: Any, dimensions: Any, **_: Any) -> np.ndarray:
    return (array if dimensions is None else array.transpose(dimensions)).reshape(new_sizes)


def _slice(array: np.ndarray, start_indices: Any, limit_indices: Any, strides: Any) -> np.ndarray:
    return array[tuple(map(slice, start_indices, limit_indices, strides or [1] * array.ndim))]


def _dynamic_slice(array: np.ndarray, *starts: np.ndarray, slice_sizes: Any) -> np.ndarray:
    first = np.clip(starts, 0, np.subtract(array.shape, slice_sizes))
    return array[tuple(map(slice, first, first + slice_sizes))]


# JAX would compile a program for each of these, which are most of a jaxpr.
_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "squeeze": lambda array, dimensions: array.squeeze(dimensions),
    "transpose": lambda array, permutation: array.transpose(permutation),
    "concatenate": lambda *arrays, dimension: np.concatenate(arrays, dimension),
    "stack": lambda *arrays, axis: np.stack(arrays, axis),
    "split": lambda array, sizes, axis: np.split(array, np.cumsum(sizes)[:-1], axis),
    "unstack": lambda array, axis: list(np.moveaxis(array, axis, 0)),
}
