"""What all simulated plants share."""

import functools
from typing import Any, ClassVar

import jax
import numpy as np
import pandas as pd
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_numbers, whole_number
from jaxevo.engine.afresh import JitAfresh
from jaxevo.engine.loops import compiled, scan
from jaxevo.engine.threads import interruptible
from jaxevo.errors import UsageError, look_up
from jaxevo.models.data.records import MOST_SAMPLES
from jaxevo.models.plants.faults import COMPONENT, Fault, with_faults
from jaxevo.models.plants.signals import SIGNALS


class Plant(struct.PyTreeNode):
    """A simulator. Subclasses write `start`, `measure` and `advance`, with signals on the first
    axis and runs on the last. A parameter is one number, or one for each run.

    Attributes:
        inputs: The names of the inputs that are logged.
        outputs: The names of the outputs.
        ranges: The usual range of each command.
        hold: The longest that a usual excitation keeps one level, in samples.
        signal: The name of the usual excitation.
        responds_at_once: Whether an output is measured after its sample's input has acted.
    """

    inputs: ClassVar[tuple[str, ...]] = ("u",)
    outputs: ClassVar[tuple[str, ...]] = ("y",)
    ranges: ClassVar[tuple[tuple[float, float], ...]] = ((-1, 1),)
    hold: ClassVar[int] = 20
    signal: ClassVar[str] = "steps"
    responds_at_once: ClassVar[bool] = False
    sample_time: float = struct.field(default=1.0, kw_only=True)

    def start(self, command: Array) -> Any:
        """The first state, given the first command."""
        raise NotImplementedError

    def measure(self, state: Any) -> Array:
        raise NotImplementedError

    def control(self, state: Any, command: Array, y: Array) -> tuple[Any, Array]:
        """The state and the inputs. In open loop the commands are the inputs."""
        return state, command

    def advance(self, state: Any, u: Array) -> Any:
        raise NotImplementedError

    def excitation(self, samples: int, signal: str | None = None, seed: Any = 0) -> np.ndarray:
        """Commands over the usual ranges, a sample in each row."""
        make = look_up("signal", signal or self.signal, SIGNALS)
        samples, random = whole_number("samples", samples, 1, MOST_SAMPLES), _generator(seed)
        shares = np.stack([make(samples, random, self.hold) for _ in self.ranges], axis=1)
        low, high = np.array(self.ranges, float).T
        return (low + high) / 2 + (high - low) / 2 * shares

    def simulate(
        self, commands: Any, noise: Any = 0.0, seed: Any = 0, faults: Any = ()
    ) -> tuple[Any, Any]:
        """The logged inputs and the measured outputs, in float64.

        Args:
            commands: Of shape (samples, commands), or (runs, samples, commands) for many runs at
                once. A vector stands for one command.
            noise: The deviation of the measurement noise, for all outputs or for each.
            seed: Draws the noise.
            faults: A `Fault`, or several.
        """
        given = np.asarray(commands, float)
        runs = given.reshape(1, -1, 1) if given.ndim == 1 else given[(None,) * (given.ndim == 2)]
        if runs.ndim != 3 or runs.shape[2] != len(self.ranges) or not runs.size:
            raise UsageError(
                f"commands needs the shape (samples, {len(self.ranges)}), not {given.shape}."
            )
        if np.shape(noise) not in ((), (len(self.outputs),)):
            raise UsageError(f"noise takes one number, or {len(self.outputs)}, not {noise!r}.")
        errors = _generator(seed).standard_normal((*runs.shape[:2], len(self.outputs)))
        errors *= real_numbers("noise", noise, low=0)
        listed = [faults] if isinstance(faults, Fault) else faults
        listed = [fault.checked(self, len(runs)) for fault in listed]
        arrays = [np.moveaxis(a, 0, -1) for a in (runs, errors)]
        with jax.enable_x64(True):
            logs = interruptible(lambda: _simulate(self, listed, *arrays))
        u, y = (np.moveaxis(np.array(log), -1, 0) for log in logs)
        return (
            (u[0, :, 0], y[0].squeeze())
            if given.ndim == 1
            else (u, y)
            if given.ndim == 3
            else (u[0], y[0])
        )

    def log(
        self,
        samples: int = 1000,
        signal: str | None = None,
        noise: Any = 0.0,
        seed: Any = 0,
        faults: Any = (),
    ) -> pd.DataFrame:
        """One experiment, with a column for the time and for each signal."""
        random = _generator(seed)
        u, y = self.simulate(self.excitation(samples, signal, random), noise, random, faults)
        time = np.arange(len(u))[:, None] * self.sample_time
        return pd.DataFrame(np.hstack([time, u, y]), columns=["time", *self.inputs, *self.outputs])


def _generator(seed: Any) -> np.random.Generator:
    is_generator = isinstance(seed, np.random.Generator)
    return seed if is_generator else np.random.default_rng(whole_number("seed", seed, 0, 2**63))


@functools.partial(JitAfresh, jit=compiled())
def _simulate(plant: Plant, faults: list[Fault], commands: Array, noise: Array) -> Any:
    def step(carry: Any, sample: tuple[Array, Array, Array]) -> Any:
        (state, last_u, last_y), (k, command, noise), now = carry, sample, plant
        for fault in (fault for fault in faults if fault.place_in(plant) == COMPONENT):
            now = now.replace(**{fault.target: fault.applied(k, getattr(now, fault.target))})

        def measured(state: Any) -> Array:
            return with_faults(faults, plant.outputs, k, now.measure(state) + noise, last_y)

        y = measured(state)
        state, u = now.control(state, command, y)
        state = now.advance(state, acting := with_faults(faults, plant.inputs, k, u, last_u))
        y = measured(state) if plant.responds_at_once else y
        return (state, acting, y), (u, y)

    state = jax.tree.map(jnp.asarray, plant.start(commands[0]))
    first = state, jnp.zeros((len(plant.inputs), noise.shape[-1])), jnp.zeros_like(noise[0])
    return scan(step, first, (jnp.arange(len(commands)), commands, noise))[1]
