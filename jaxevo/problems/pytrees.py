"""Solutions that are pytrees, as the vectors that algorithms search."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import numpy as jnp

from jaxevo.checks import real_numbers
from jaxevo.errors import UsageError

Restore = Callable[[Any], Any]


@dataclass(frozen=True)
class _Restore:
    structure: Any
    shapes: tuple[tuple[int, ...], ...]

    def __call__(self, x: Any) -> Any:
        leaves, start = [], 0
        for shape in self.shapes:
            leaves.append(x[start : start + math.prod(shape)].reshape(shape))
            start += math.prod(shape)
        return jax.tree.unflatten(self.structure, leaves)


def _unchanged(x: Any) -> Any:
    return x


def flattened(x0: Any) -> tuple[Any, Restore]:
    """`x0` as a vector, and the function that gives a vector the structure of `x0` again.

    >>> start, restore = flattened({"slope": 2.0, "weights": np.eye(2)})
    >>> start.shape, restore(start)["weights"].shape
    ((5,), (2, 2))
    """
    is_array = jax.tree_util.all_leaves([x0])
    if x0 is None or (is_array and np.ndim(x0) < 2):
        return x0, _unchanged
    is_list = type(x0) in (list, tuple) and all(
        np.isscalar(v) or getattr(v, "ndim", 1) == 0 for v in x0
    )
    labelled, structure = jax.tree.flatten_with_path(x0)
    leaves = [leaf for _, leaf in labelled]
    are_bits = bool(leaves) and all(_has_kind(leaf, jnp.bool_) for leaf in leaves)
    if not are_bits:
        for path, leaf in labelled:
            # As in SciPy, whole numbers in a plain vector or matrix stand for floats.
            is_whole = _has_kind(leaf, jnp.integer) and not (is_list or is_array)
            if is_whole or _has_kind(leaf, jnp.bool_) or _has_kind(leaf, jax.dtypes.prng_key):
                _refuse(path, leaf)
    if is_list:
        return x0, _unchanged
    arrays = [np.asarray(leaf if are_bits else real_numbers("x0", leaf)) for leaf in leaves]
    start = np.concatenate([array.ravel() for array in arrays] or [np.zeros(0)])
    return start, _Restore(structure, tuple(array.shape for array in arrays))


def _has_kind(leaf: Any, kind: Any) -> bool:
    return jnp.issubdtype(leaf.dtype if hasattr(leaf, "dtype") else np.asarray(leaf).dtype, kind)


def _refuse(path: Any, leaf: Any) -> None:
    raise UsageError(
        f"x0{jax.tree_util.keystr(path)} is {leaf!r}, but only floats can be searched. Write it as "
        "a float to search it. To keep it fixed, take it out of x0 and give it to the function as "
        "an argument."
    )
