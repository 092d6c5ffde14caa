"""Erosion of the peak that holds a trapped population (Obuchowicz 2003, section 2.3.2)."""

from typing import Any

import jax
import numpy as np
from flax import struct
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.arrays import computed_once, largest_in_tile, repeat, row, when_any
from jaxevo.engine.backend import on_cpu
from jaxevo.engine.linear import cholesky_and_inverse, product
from jaxevo.engine.population import Population, Scratch, State
from jaxevo.engine.space import Number, static
from jaxevo.operators.adaptation import is_trapped
from jaxevo.tags import stored_as

_RIDGE = 0.01
# Each turn of a loop costs a GPU a round trip to the host.
_PEAKS_A_TURN_ON_GPU = 32


@stored_as("Erosion", "max_peaks deconvolved clipped")
class Erosion(struct.PyTreeNode):
    """DOF: subtracts a Gaussian peak from the objective whenever the population is trapped.

    It precedes another shaping and needs a `TrapTest`, which it then ignores for one window. The
    peak has the population's mean and covariance, with a ridge (eq. 2.10-2.14).

    Attributes:
        max_peaks: How many peaks are kept. Older ones are dropped, and counted in `peaks_dropped`.
        deconvolved: DOF*: takes the width of the landscape's peak, not the population's (eq. 2.18).
        clipped: Whether a peak is as high as the best value and erosion stops at zero, as in the
            book. Otherwise it is as high as the range of values, which suits any objective. By
            default only the book's maximised landscapes are clipped.
    """

    max_peaks: int = static(default=512)
    deconvolved: bool = static(default=False)
    clipped: bool | None = static(default=None)

    def init(self, key: Array, state: State) -> State:
        dim, dtype = state.space.x0.size, state.sigma.dtype
        # The spare row takes each epoch's candidate, so that writing it needs no condition.
        peaks = jnp.zeros((self.max_peaks + 1, 1 + dim + dim * dim), dtype)
        depth = jnp.zeros(state.population.size, dtype)
        return state.remember(
            peaks=Scratch(peaks), erosions=jnp.int32(0), next_erosion=jnp.int32(0), depth=depth
        )

    def __call__(self, population: Population, state: State) -> Array:
        return self._eroded(population, state.memory["depth"], state)

    def update(self, state: State) -> State:
        population, memory = state.population, state.memory
        peaks, count = memory["peaks"].content, memory["erosions"]
        depth = self._depth(population.x, peaks, count)
        erodes = (
            is_trapped(state) & (state.epoch >= memory["next_erosion"]) & jnp.any(population.valid)
        )

        eroded = self._eroded(population, depth, state)
        floor = 0 if self._clips(state) else jnp.min(jnp.where(population.valid, eroded, np.inf))
        centre = computed_once(population.mean())
        whitening = self._whitening(state, centre, erodes)
        peak = computed_once(
            jnp.concatenate(
                computed_once([(jnp.max(eroded) - floor)[None], centre, whitening.ravel()])
            )
        )
        erodes &= jnp.all(jnp.isfinite(peak))

        # The barrier orders the write after the reads, which lets XLA write in place.
        peaks, depth = lax.optimization_barrier((peaks, depth))
        peaks = lax.dynamic_update_index_in_dim(
            peaks, peak, count % len(peaks), 0, allow_negative_indices=False
        )
        return state.remember(
            peaks=Scratch(peaks),
            erosions=count + erodes,
            next_erosion=jnp.where(
                erodes, state.epoch + len(memory["means"]), memory["next_erosion"]
            ),
            depth=jnp.where(erodes, depth + _height(peak, population.x), depth),
        )

    def report(self, state: State) -> dict[str, Any]:
        count = state.memory["erosions"]
        return {"erosions": count, "peaks_dropped": jnp.maximum(count - self.max_peaks, 0)}

    def _clips(self, state: State) -> bool:
        is_books = state.space.maximize and state.space.fitness != "scale-free"
        return bool(is_books if self.clipped is None else self.clipped)

    def _eroded(self, population: Population, depth: Array, state: State) -> Array:
        eroded = population.score - depth
        return jnp.where(population.valid & self._clips(state), jnp.maximum(eroded, 0), eroded)

    def _depth(self, x: Array, peaks: Array, count: Array) -> Array:
        """The sum of the peaks at `x`. It visits only as many as some run of the tile has made."""
        spare, used = count % len(peaks), jnp.minimum(count, len(peaks))
        group = 1 if on_cpu() else _PEAKS_A_TURN_ON_GPU

        def height(index: Array) -> Array:
            return jnp.where((index < used) & (index != spare), _height(row(peaks, index), x), 0)

        def add(turn: Array, depth: Array) -> Array:
            if group == 1:
                return depth + height(turn)
            return depth + jnp.sum(
                jax.vmap(height)(turn * group + lax.iota(np.int32, group)), axis=0
            )

        return repeat((largest_in_tile(used) + group - 1) // group, add, jnp.zeros(len(x), x.dtype))

    def _whitening(self, state: State, centre: Array, needed: Array) -> Array:
        """W such that |W d|^2 = d' T^-1 d. It is found in units of the mutation step."""
        population, step = state.population, state.deviation * state.proportions
        offsets = (population.x - centre[None]) / step[None]
        if population.alive is not None:
            offsets = jnp.where(population.alive[:, None], offsets, 0)
        offsets = computed_once(offsets)
        covariance = product(offsets.T, offsets) / population.count

        def deconvolved() -> Array:
            variances, axes = jnp.linalg.eigh(covariance)
            return axes.T / jnp.sqrt(jnp.maximum(variances * (variances - 1), 1))[:, None]

        if self.deconvolved:
            whitening = when_any(needed, deconvolved, covariance)
        else:
            whitening = cholesky_and_inverse(
                covariance + _RIDGE * jnp.eye(len(centre), dtype=centre.dtype)
            )[1]
        return whitening / step[None]


def _height(peak: Array, x: Array) -> Number:
    dim = x.shape[1]
    whitening = peak[1 + dim :].reshape(dim, dim)
    offsets, whitening = computed_once((x - peak[None, 1 : 1 + dim], whitening))
    return peak[0] * jnp.exp(-0.5 * jnp.sum(product(offsets, whitening.T) ** 2, axis=1))
