"""Laboratory tank rigs. Levels are in cm, flows in ml/s and times in seconds."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.space import static
from jaxevo.models.plants.plant import Plant

GRAVITY = 981.0
_SUBSTEPS = 4
Ranges = tuple[tuple[float, float], ...]


class _Tanks(Plant):
    """Tanks of one `area` and `height`, joined by pipes of cross-section `pipe`. They overflow."""

    area: float = 154.0
    pipe: float = 0.5
    height: float = 62.0
    largest_flow: float = 150.0
    sample_time: float = struct.field(default=5.0, kw_only=True)

    def flow(self, coefficient: Any, head: Array) -> Array:
        """Torricelli's law."""
        return coefficient * self.pipe * jnp.sign(head) * jnp.sqrt(2 * GRAVITY * jnp.abs(head))

    def head(self, coefficient: Any, flow: Array) -> Array:
        """The inverse of `flow`, for a positive one."""
        return (flow / (coefficient * self.pipe)) ** 2 / (2 * GRAVITY)

    def _after_a_sample(self, levels: Array, net_flows: Callable[[Array], Array]) -> Array:
        step = self.sample_time / _SUBSTEPS / self.area

        def midpoint_rule(_: Any, levels: Array) -> Array:
            middle = jnp.clip(levels + step / 2 * net_flows(levels), 0, self.height)
            return jnp.clip(levels + step * net_flows(middle), 0, self.height)

        return lax.fori_loop(0, _SUBSTEPS, midpoint_rule, levels)


class TwoTank(_Tanks):
    """A pump fills tank 1, which drains through a long spiral pipe into tank 2 (section 5.6.2).

    Obuchowicz (2003) gives no dimensions, so these are the three-tank rig's. It starts at rest for
    the middle of the pump's usual range.

    Attributes:
        a1: The outflow coefficient of tank 1.
        a2: That of tank 2.
        delay: How many samples the water spends in the spiral.
        leak1: The coefficient of a hole in the floor of tank 1, as `leak2` is in tank 2.
    """

    inputs: ClassVar[tuple[str, ...]] = ("q1",)
    outputs: ClassVar[tuple[str, ...]] = ("h1", "h2")
    ranges: ClassVar[Ranges] = ((15, 85),)
    hold: ClassVar[int] = 60
    a1: float = 0.5
    a2: float = 0.6
    leak1: float = 0.0
    leak2: float = 0.0
    delay: int = static(default=6)

    def start(self, command: Array) -> Any:
        flow = jnp.full_like(command[0], np.mean(self.ranges))
        levels = jnp.stack([self.head(self.a1, flow), self.head(self.a2, flow)])
        return levels, jnp.broadcast_to(flow, (self.delay + 1, *flow.shape))

    def measure(self, state: Any) -> Array:
        return state[0]

    def advance(self, state: Any, u: Array) -> Any:
        levels, spiral = state
        pumped = jnp.clip(u[0], 0, self.largest_flow)
        spiral = jnp.concatenate([self.flow(self.a1, levels[0])[None], spiral[:-1]])

        def net_flows(h: Array) -> Array:
            first = pumped - self.flow(self.a1 + self.leak1, h[0])
            return jnp.stack([first, spiral[-1] - self.flow(self.a2 + self.leak2, h[1])])

        return self._after_a_sample(levels, net_flows), spiral


class ThreeTank(_Tanks):
    """The Amira DTS200 of Ferariu and Marcu (2002): two pumps, and tank 3 in the middle.

    It starts at rest for the middle of the pumps' usual ranges.

    Attributes:
        a1: The coefficient of the pipe from tank 1 to tank 3.
        a3: That from tank 3 to tank 2.
        a2: That of the outlet of tank 2.
        leak1: A flow out of tank 1 while it holds water, as `leak2` and `leak3` are for the others.
    """

    inputs: ClassVar[tuple[str, ...]] = ("q1", "q2")
    outputs: ClassVar[tuple[str, ...]] = ("h1", "h2", "h3")
    ranges: ClassVar[Ranges] = ((10, 50), (0, 50))
    hold: ClassVar[int] = 60
    a1: float = 0.46
    a2: float = 0.60
    a3: float = 0.45
    leak1: float = 0.0
    leak2: float = 0.0
    leak3: float = 0.0

    def start(self, command: Array) -> Any:
        q1, q2 = (jnp.full_like(command[0], np.mean(span)) for span in ThreeTank.ranges)
        h2 = self.head(self.a2, q1 + q2)
        h3 = h2 + self.head(self.a3, q1)
        return jnp.stack([h3 + self.head(self.a1, q1), h2, h3])

    def measure(self, state: Any) -> Array:
        return state

    def advance(self, state: Any, u: Array) -> Any:
        q1, q2 = jnp.clip(u, 0, self.largest_flow)

        def net_flows(h: Array) -> Array:
            q13, q32 = self.flow(self.a1, h[0] - h[2]), self.flow(self.a3, h[2] - h[1])
            q20 = self.flow(self.a2, h[1])
            return jnp.stack(
                [q1 - q13 - self.leak1, q2 + q32 - q20 - self.leak2, q13 - q32 - self.leak3]
            )

        return self._after_a_sample(state, net_flows)


class ControlledThreeTank(ThreeTank):
    """The same rig with PI control of h1 and h2. The commands are their set points.

    Attributes:
        proportional: The controllers' gain, in ml/s for each cm.
        integral_time: Their integral time.
    """

    ranges: ClassVar[Ranges] = ((28, 42), (12, 22))
    proportional: float = 6.0
    integral_time: float = 100.0

    def start(self, command: Array) -> Any:
        middles = np.mean(ThreeTank.ranges, axis=1)[:, None]
        return super().start(command), middles + 0 * command

    def measure(self, state: Any) -> Array:
        return state[0]

    def control(self, state: Any, command: Array, y: Array) -> tuple[Any, Array]:
        levels, integral = state
        u = jnp.clip(integral + self.proportional * (command - y[:2]), 0, self.largest_flow)
        # Following the limited flow keeps the integral from winding up.
        return (levels, integral + (u - integral) * self.sample_time / self.integral_time), u

    def advance(self, state: Any, u: Array) -> Any:
        return super().advance(state[0], u), state[1]
