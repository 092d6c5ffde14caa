"""Landscapes that change with the epoch."""

from functools import partial
from typing import Any

import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_number, whole_number
from jaxevo.engine import sampling
from jaxevo.engine.arrays import computed_once, first_true, pair, repeat, take, when_any
from jaxevo.engine.contracts import Problem
from jaxevo.engine.elementary import cos_of_turns
from jaxevo.engine.population import Evaluation
from jaxevo.engine.space import Box, Number, static
from jaxevo.engine.threefry import split
from jaxevo.operators.bounds import Reflect
from jaxevo.problems.landscape import Landscape, Surface
from jaxevo.problems.peaks import gaussian_peaks
from jaxevo.tags import stored_as

_SHARPNESS = 5.0
_FIELD, _HEIGHTS, _SLOPES = Box(0.0, 100.0), Box(30.0, 70.0), Box(1.0, 12.0)


@stored_as("_Changing")
class _Changing(Problem):
    @property
    def time_varying(self) -> bool:
        return True


@stored_as("AlternatingPeaks", "half_period")
class AlternatingPeaks(_Changing):
    """Two peaks that rise and fall in turn, every `half_period` (s) epochs (eq. 4.14)."""

    half_period: Number

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        centres = np.array([[0.5], [-0.5]], x.dtype)
        return gaussian_peaks(x, centres, self._heights(epoch), [_SHARPNESS] * 2)

    def optimum_at(self, epoch: Array) -> Array:
        right, left = self._heights(epoch)

        def towards_top(_: Array, x: Array) -> Array:
            # Where the slope is zero, x is the mean of the centres weighted by the peaks at x.
            ratio = right * jnp.exp(2 * _SHARPNESS * x)
            return (ratio - left) / (ratio + left) / 2

        return repeat(8, towards_top, jnp.where(right >= left, 0.5, -0.5).astype(right.dtype))[None]

    def _heights(self, epoch: Array) -> tuple[Array, Array]:
        wave = cos_of_turns(jnp.asarray(epoch, sampling.float_dtype()) / (2 * self.half_period))
        return (1 + wave) / 2, (1 - wave) / 2


@stored_as("CirclingPeak", "breadth lap")
class CirclingPeak(_Changing):
    """exp(-|x - z|^2 / `breadth`), with z going round a unit circle in `lap` epochs (eq. 4.15)."""

    breadth: Number
    lap: Number

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        return gaussian_peaks(x, [self.optimum_at(epoch)], [1.0], [1 / self.breadth])

    def optimum_at(self, epoch: Array) -> Array:
        turns = jnp.asarray(epoch, sampling.float_dtype()) / self.lap
        return computed_once(pair(1 + cos_of_turns(turns), cos_of_turns(turns - 0.25)))


@stored_as("MovingPeaks", "period jump peaks cones key")
class MovingPeaks(_Changing):
    """The highest of several cones that jump every `period` epochs (Branke 1999).

    A jump moves each cone by `jump` in a random direction, and adds normal noise of deviation 7 to
    its height and 1 to its slope. Heights stay in [30, 70] and slopes in [1, 12].
    """

    period: Number
    jump: Number
    peaks: int = static()
    cones: Any = None
    key: Any = None

    def draw(self, key: Array) -> dict[str, Any]:
        centre_key, height_key, slope_key, later_key = split(key, 4)
        centres = _FIELD.sample(centre_key, (self.peaks, len(self.space.x0)))
        heights, slopes = (
            _HEIGHTS.sample(height_key, (self.peaks,)),
            _SLOPES.sample(slope_key, (self.peaks,)),
        )
        return {"cones": (centres, heights, slopes), "key": later_key}

    def advance(self, epoch: Array) -> dict[str, Any]:
        def jumped() -> tuple[Array, ...]:
            (centres, heights, slopes), keys = self.cones, split(self.key, 3, epoch)
            return (
                Reflect()(centres + self.jump * sampling.direction(keys[0], centres.shape), _FIELD),
                Reflect()(heights + 7 * sampling.normal(keys[1], heights.shape), _HEIGHTS),
                Reflect()(slopes + sampling.normal(keys[2], slopes.shape), _SLOPES),
            )

        return {"cones": when_any((epoch > 0) & (epoch % self.period == 0), jumped, self.cones)}

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        centres, heights, slopes = self.cones
        squares = computed_once(jnp.sum((x[None] - centres[:, None]) ** 2, axis=-1))
        return Evaluation(jnp.max(heights[:, None] - slopes[:, None] * jnp.sqrt(squares), axis=0))

    def optimum_at(self, epoch: Array) -> Array:
        centres, heights, _ = self.cones
        return take(centres, first_true(heights == jnp.max(heights)))


def _alternating(dim: int, half_period: float = 250) -> Surface:
    make = partial(AlternatingPeaks, half_period=real_number("half_period", half_period, 1e-6))
    return Surface(make, None, None, np.array([0.5]))


def _circling(dim: int, breadth: float = 2.0, lap: float = 360) -> Surface:
    make = partial(
        CirclingPeak,
        breadth=real_number("breadth", breadth, 1e-30),
        lap=real_number("lap", lap, 1e-6),
    )
    return Surface(make, None, None, np.array([2.0, 0.0]))


def _jumping(dim: int, peaks: int = 10, period: int = 250, jump: float = 1.0) -> Surface:
    make = partial(
        MovingPeaks,
        peaks=whole_number("peaks", peaks),
        period=whole_number("period", period),
        jump=real_number("jump", jump, 0),
    )
    return Surface(make, None, None)


MOVING = {
    "alternating-peaks": Landscape("4.14", "", _alternating, True, (-2.0, 2.0), 1, (1, 1), "raw"),
    "circling-peak": Landscape("4.15", "", _circling, True, (-2.0, 3.0), 2, (2, 2), "raw"),
    "moving-peaks": Landscape(
        "", "", _jumping, True, (0.0, 100.0), 5, fitness="scale-free", sigma=0.5
    ),
}
