"""Sums of Gaussian peaks."""

import functools

from jax import Array
from jax import numpy as jnp

from jaxevo.engine.arrays import computed_once
from jaxevo.engine.contracts import Problem
from jaxevo.engine.population import Evaluation
from jaxevo.engine.space import Number
from jaxevo.tags import stored_as

_SAFE_EXPONENT = -30.0


@stored_as("GaussianPeaks", "centres heights sharpness")
class GaussianPeaks(Problem):
    """The sum over peaks of height * exp(-sharpness * |x - centre|^2)."""

    centres: Number
    heights: Number
    sharpness: Number

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        return gaussian_peaks(x, self.centres, self.heights, self.sharpness)


def gaussian_peaks(x: Array, centres: Number, heights: Number, sharpness: Number) -> Evaluation:
    exponents = computed_once(
        [
            -sharp * jnp.sum((x - centre[None]) ** 2, axis=1)
            for centre, sharp in zip(centres, sharpness, strict=True)
        ]
    )
    # Far from the peaks the values underflow, which would end selection by raw fitness.
    highest = functools.reduce(jnp.maximum, exponents)
    top = jnp.max(jnp.where(highest > -jnp.inf, highest, jnp.finfo(highest.dtype).min))
    shift = computed_once(jnp.minimum(top - _SAFE_EXPONENT, 0))
    terms = [h * jnp.exp(e - shift) for h, e in zip(heights, exponents, strict=True)]
    proportional = computed_once(functools.reduce(jnp.add, terms))
    return Evaluation(proportional * jnp.exp(shift), proportional=proportional)
