"""A landscape shifted or rotated anew for each run."""

from typing import Any

import jax
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.contracts import Problem
from jaxevo.engine.linear import product
from jaxevo.engine.population import Evaluation
from jaxevo.engine.space import Box, Number, static
from jaxevo.engine.threefry import split
from jaxevo.tags import stored_as

_MARGIN = 0.1


@stored_as("Instance", "base shifted rotated rotation")
class Instance(Problem):
    """`base` with its optimum moved to a random point of the domain, or turned about it."""

    base: Problem
    shifted: bool = static()
    rotated: bool = static()
    rotation: Number | None = None

    def draw(self, key: Array) -> dict[str, Any]:
        shift_key, turn_key = split(key)
        optimum, box = jnp.asarray(self.optimum), self.space.domain
        drawn = {"optimum": optimum}
        if self.shifted and box is not None:
            margin = _MARGIN * (box.high - box.low)
            drawn["optimum"] = Box(box.low + margin, box.high - margin).sample(
                shift_key, optimum.shape
            )
        if self.rotated:
            drawn["rotation"] = jax.random.orthogonal(turn_key, len(optimum), dtype=optimum.dtype)
        return drawn

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        offsets = x - self.optimum[None]
        if self.rotation is not None:
            offsets = product(offsets, self.rotation.T)
        return self.base.evaluate(self.base.optimum[None] + offsets, epoch, key)
