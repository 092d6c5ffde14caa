"""What an algorithm may know of a problem: where to start, where to stay, and which way is up."""

from typing import Any

import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.engine import sampling
from jaxevo.tags import stored_as

# Numbers are Python or NumPy values on the host, and arrays or tracers inside compiled code.
Number = Any
PyTree = Any

STEP_SHARE = 0.02


def static(**options: Any) -> Any:
    """A field that is part of the structure, so that a new value compiles again."""
    return struct.field(pytree_node=False, **options)


@stored_as("Box", "low high")
class Box(struct.PyTreeNode):
    """A lower and an upper limit for each coordinate."""

    low: Number
    high: Number

    def clip(self, x: Array) -> Array:
        return jnp.clip(x, self._like(self.low, x), self._like(self.high, x))

    def contains(self, x: Array) -> Array:
        return jnp.all(self.clip(x) == x, axis=-1)

    def sample(self, key: Array, shape: tuple[int, ...]) -> Array:
        """Uniform points; `shape` ends with the number of coordinates."""
        share = sampling.uniform(key, shape)
        low, high = self._like(self.low, share), self._like(self.high, share)
        return self.clip((1 - share) * low + share * high)

    @staticmethod
    def _like(limit: Number, x: Array) -> Array:
        return jnp.broadcast_to(limit, x.shape)


@stored_as("Space", "x0 region bounds step maximize fitness domain used")
class Space(struct.PyTreeNode):
    """The search space of a problem.

    Attributes:
        x0: The start, an array or any pytree. With a `region` it gives only the shape.
        region: The box in which each run draws its own start.
        bounds: The box that no evaluated point leaves.
        step: The default mutation step, a number or one for each coordinate.
        maximize: The direction; a tuple declares several objectives.
        fitness: The default fitness shaping, by name.
        domain: A finite box that shows the problem's scale, whether or not it is enforced.
        used: How many coordinates are real, where the rest are zeros that pad to a shared size.
    """

    x0: PyTree
    region: Box | None = None
    bounds: Box | None = None
    step: Number = 1.0
    maximize: bool | tuple[bool, ...] = static(default=False)
    fitness: str = static(default="scale-free")
    domain: Box | None = None
    used: Number | None = None

    @property
    def objective_shape(self) -> tuple[int, ...]:
        return (len(self.maximize),) if isinstance(self.maximize, tuple) else ()

    def start(self, key: Array) -> PyTree:
        """One run's starting point."""
        return self.x0 if self.region is None else self.region.sample(key, jnp.shape(self.x0))

    @property
    def dim(self) -> Number:
        """The number of real coordinates."""
        return np.size(self.x0) if self.used is None else self.used

    @property
    def extent(self) -> Array:
        """The width of the search in each coordinate: the domain's, or a guess from the step."""
        width = (
            self.step / STEP_SHARE if self.domain is None else self.domain.high - self.domain.low
        )
        return width + np.zeros(np.shape(self.x0), sampling.float_dtype())

    @property
    def centre(self) -> Array:
        """The start, or the middle of the region of starts."""
        return self.x0 if self.region is None else self.region.low / 2 + self.region.high / 2

    def scatter(self, key: Array, size: int, sigma: Number) -> Array:
        """Starts spread over the region or the bounds; failing those, normal around `x0`."""
        shape = (size, *jnp.shape(self.x0))
        if jnp.result_type(self.x0) == np.bool_:
            return sampling.coins(key, shape)
        if self.region is not None:
            return self.region.sample(key, shape)
        x = self.x0[None] + jnp.broadcast_to(sigma, shape) * sampling.normal(key, shape)
        if self.bounds is not None:
            is_closed = jnp.isfinite(self.bounds.high - self.bounds.low)[None]
            x = jnp.where(is_closed, self.bounds.sample(key, shape), self.bounds.clip(x))
        return jnp.where(np.arange(size)[:, None] == 0, self.x0[None], x)

    def confined(self, x: Number) -> Array:
        """`x` clipped to the bounds, if there are any."""
        return x if self.bounds is None else self.bounds.clip(x)

    def signed(self, values: Number) -> Array:
        """Objective values as scores, for which higher is better; and scores as values again."""
        values = jnp.asarray(values)
        return jnp.where(jnp.broadcast_to(jnp.array(self.maximize), values.shape), values, -values)
