"""Networks as one would first write them: one network under `scan`, then `vmap`; and in numba."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.models import DGNN, DMLP


def _coefficients(taps: Array, poles: Array) -> tuple[Array, Array]:
    """b and a of second-order filters, with the delays on the last axis."""
    k1, k2 = jnp.tanh(poles)
    return jnp.moveaxis(taps * (1 + k1) * (1 + k2), 0, -1), jnp.stack([k1 * (1 + k2), k2], -1)


def _filtered(b: Array, a: Array, lines: tuple[Array, Array], x: Array) -> tuple[Any, Array]:
    xs = jnp.concatenate([x[..., None], lines[0]], -1)
    y = jnp.sum(b * xs[..., : b.shape[-1]], -1) - jnp.sum(a * lines[1], -1)
    return (xs[..., :2], jnp.concatenate([y[..., None], lines[1][..., :1]], -1)), y


def _population(one: Callable[..., Array]) -> Callable[..., Array]:
    return jax.jit(jax.vmap(lambda w, u, y: jnp.mean((one(w, u) - y) ** 2), (0, None, None)))


def layers_of(network: DMLP, weights: Array) -> list[tuple[Array, ...]]:
    p = network.unflatten(weights)
    return [
        (
            p[f"{n}_weights"],
            *_coefficients(p[f"{n}_taps"] * p[f"{n}_slope"], p[f"{n}_poles"]),
            p[f"{n}_bias"],
        )
        for n in network.layer_names
    ]


def plain_dmlp(network: DMLP) -> Callable[..., Array]:
    def one(weights: Array, u: Array) -> Array:
        layers = layers_of(network, weights)

        def step(lines: list[Any], x: Array) -> Any:
            for i, (w, b, a, bias) in enumerate(layers):
                lines[i], x = _filtered(b, a, lines[i], x @ w)
                x = jnp.tanh(x + bias) if i < len(layers) - 1 else x + bias
            return lines, x

        return lax.scan(step, [(jnp.zeros((n, 2)),) * 2 for n in network.widths], u)[1]

    return _population(one)


def plain_dgnn(network: DGNN) -> Callable[..., Array]:
    def one(weights: Array, u: Array) -> Array:
        p = network.unflatten(weights)
        banks = {
            n: _coefficients(
                p[f"{n}_gain"] * jnp.stack([1 + 0 * p[f"{n}_zero"], p[f"{n}_zero"]]),
                p[f"{n}_poles"],
            )
            for n in network.filter_shapes
        }

        def step(carry: Any, x: Array) -> Any:
            lines, z, y = carry

            def through(name: str, x: Array) -> Array:
                x = jnp.broadcast_to(x, network.filter_shapes[name])
                lines[name], x = _filtered(*banks[name], lines[name], x)
                return x

            parts, is_gaussian = through("synaptic", x[:, None]), p["widths"] != 0
            distance = jnp.sqrt(jnp.sum((parts - p["centres"]) ** 2, 0) + 1e-12)
            x = through(
                "activation", jnp.where(is_gaussian, distance, parts.sum(0)) + through("loop", z)
            )
            bell = jnp.exp(-(x**2) / (2 * jnp.maximum(p["widths"] ** 2, 1e-4)))
            z = jnp.where(is_gaussian, bell, jnp.tanh(x + p["bias"]))
            x = through("out_synaptic", z[:, None]).sum(0) + through("out_loop", y)
            y = through("out_activation", x) + p["out_bias"]
            return (lines, z, y), y

        lines = {n: (jnp.zeros((*shape, 2)),) * 2 for n, shape in network.filter_shapes.items()}
        return lax.scan(
            step, (lines, jnp.zeros(len(network.kinds)), jnp.zeros(network.outputs)), u
        )[1]

    return _population(one)


def numba_dmlp() -> Callable[..., np.ndarray]:
    """Takes coefficients as (population, layer, ...), padded to the widest layer, in float32."""
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def errors(w: Any, b: Any, a: Any, bias: Any, widths: Any, u: Any, y: Any) -> np.ndarray:
        result = np.zeros(len(w), np.float32)
        for i in numba.prange(len(w)):
            lines = np.zeros((w.shape[1], w.shape[2], 2), np.float32)
            signals, total = np.zeros((w.shape[1] + 1, w.shape[2]), np.float32), np.float32(0)
            for k in range(len(u)):
                for j in range(widths[0]):
                    signals[0, j] = u[k, j]
                for m in range(w.shape[1]):
                    for n in range(widths[m + 1]):
                        x = np.float32(0)
                        for j in range(widths[m]):
                            x += w[i, m, j, n] * signals[m, j]
                        f = b[i, m, n, 0] * x + lines[m, n, 0]
                        lines[m, n, 0] = b[i, m, n, 1] * x - a[i, m, n, 0] * f + lines[m, n, 1]
                        lines[m, n, 1] = b[i, m, n, 2] * x - a[i, m, n, 1] * f
                        f += bias[i, m, n]
                        signals[m + 1, n] = np.tanh(f) if m < w.shape[1] - 1 else f
                for j in range(y.shape[1]):
                    total += (signals[-1, j] - y[k, j]) ** 2
            result[i] = total / y.size
        return result

    return errors


def padded_for_numba(network: DMLP, weights: np.ndarray) -> list[np.ndarray]:
    layers, wide = (
        jax.vmap(lambda w: layers_of(network, w))(weights),
        max(network.inputs, *network.widths),
    )
    shapes = [(wide, wide), (wide, 3), (wide, 2), (wide,)]
    arrays = [np.zeros((len(weights), len(layers), *shape), np.float32) for shape in shapes]
    for m, layer in enumerate(layers):
        for array, part in zip(arrays, layer, strict=True):
            array[(slice(None), m, *map(slice, part.shape[1:]))] = part
    return [*arrays, np.array([network.inputs, *network.widths])]
