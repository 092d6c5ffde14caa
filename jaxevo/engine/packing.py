"""Many small arrays as one vector for each dtype.

XLA compiles and launches a kernel for every array that a loop carries, so a tile carries few.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import numpy as jnp

from jaxevo.engine.tracing import is_traced


class Packed(NamedTuple):
    vectors: dict[str, Any]
    loose: list[Any]


class Packing:
    """Packs those leaves of trees like `shapes` for which `packs` is true.

    If not `merged`, each of them gets a vector of its own. The arrays that a user's function
    closes over are never packed.
    """

    def __init__(
        self, shapes: Any, packs: Callable[[Any], bool] = lambda leaf: True, merged: bool = True
    ) -> None:
        leaves, self._structure = jax.tree.flatten(shapes)
        lengths: Counter[str] = Counter()
        self._places: list[tuple[str, int, tuple[int, ...]] | None] = []
        is_constant = [
            is_traced(node)
            for node in jax.tree.leaves(shapes, is_traced)
            for _ in jax.tree.leaves(node)
        ]
        for number, leaf in enumerate(leaves):
            is_packed = packs(leaf) and not is_constant[number]
            dtype = str(leaf.dtype) if merged else f"{leaf.dtype} {number}"
            self._places.append((dtype, lengths[dtype], leaf.shape) if is_packed else None)
            lengths[dtype] += math.prod(leaf.shape) * is_packed

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Packing) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self._structure)

    def pack(self, tree: Any, join: Callable[[list[Any]], Any] | None = None) -> Packed:
        groups: dict[str, list[Any]] = {}
        loose: list[Any] = []
        for leaf, place in zip(jax.tree.leaves(tree), self._places, strict=True):
            (loose if place is None else groups.setdefault(place[0], [])).append(leaf)
        return Packed({dtype: (join or _joined)(group) for dtype, group in groups.items()}, loose)

    def unpack(self, packed: Packed) -> Any:
        """The tree again. Leading axes of the vectors carry over to its packed leaves."""
        loose = iter(packed.loose)

        def leaf(dtype: str, start: int, shape: tuple[int, ...]) -> Any:
            vector = packed.vectors[dtype]
            return vector[..., start : start + math.prod(shape)].reshape(
                (*vector.shape[:-1], *shape)
            )

        leaves = [next(loose) if place is None else leaf(*place) for place in self._places]
        return jax.tree.unflatten(self._structure, leaves)


def on_host(leaves: list[Any]) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in leaves])


def _joined(leaves: list[Any]) -> Any:
    if any(jnp.ndim(leaf) for leaf in leaves):
        return jnp.concatenate([jnp.ravel(leaf) for leaf in leaves])
    # Unlike a concatenation, this fuses with whatever makes the numbers and still vectorises.
    place, vector = np.arange(len(leaves)), jnp.broadcast_to(leaves[0], len(leaves))
    for index, leaf in enumerate(leaves[1:], 1):
        vector = jnp.where(place == index, leaf, vector)
    return vector
