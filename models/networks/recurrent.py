"""A stable linear state-space model, alone or with neurons in feedback around it."""

import numpy as np
from flax import linen
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import whole_number
from jaxevo.engine.linear import product
from jaxevo.engine.space import static
from jaxevo.models.networks.cells import Cell, State, weighted_sums
from jaxevo.models.networks.layers import Layer
from jaxevo.models.networks.network import Block, Network, Params
from jaxevo.tags import stored_as

_LEAST_DAMPING = 1e-9


@stored_as("Recurrent", "states neurons")
class Recurrent(Network, kw_only=True):
    """x' = A x + B u + E w + b and y = C x + D u + F w + c, with w = tanh(G x + H u + h).

    A is a contraction whatever the weights, and w is bounded, so bounded inputs give bounded
    outputs. Every stable linear system has a form with such an A.

    Attributes:
        states: The length of x.
        neurons: The length of w.
    """

    states: int = 2
    neurons: int = 6

    def __post_init__(self) -> None:
        whole_number("states", self.states)
        whole_number("neurons", self.neurons, 0)
        super().__post_init__()

    @linen.nowrap
    def blocks(self) -> dict[str, Block]:
        sources = {"x": self.states, "u": self.fan_in, "w": self.neurons, "1": 1}
        targets = {"x": self.states, "y": self.outputs, "w": self.neurons}
        return {
            f"{source}_to_{target}": Block.full(rows, columns, spread=0.5 / np.sqrt(rows))
            for target, columns in targets.items()
            for source, rows in sources.items()
            # A constant drive of a linear state would only repeat the outputs' offset.
            if rows and columns and source + target not in ("ww", "1x" * (not self.neurons))
        }

    @linen.nowrap
    def core(self, params: Params) -> Cell:
        params = {"1_to_x": 0 * params["x_to_x"][:1], **params}
        params["x_to_x"] = contraction(params["x_to_x"])
        sources, neurons = "xu", None
        if self.neurons:
            weights = jnp.concatenate([params["x_to_w"], params["u_to_w"]])
            sources, neurons = "xuw", Layer(weights, None, params["1_to_w"][0], "tanh")
        whole = jnp.block([[params[f"{s}_to_{t}"] for t in "xy"] for s in sources + "1"])
        return _Loop(neurons, whole[:-1], whole[-1], self.states)

    @linen.nowrap
    def structure(self) -> str:
        states = f"{self.states} state{'s' * (self.states > 1)}"
        return (
            f"recurrent, {states} and {self.neurons} neurons"
            if self.neurons
            else f"linear, {states}"
        )


@stored_as("Linear", "neurons")
class Linear(Recurrent, kw_only=True):
    """x' = A x + B u and y = C x + D u + c, with A stable whatever the weights."""

    neurons: int = 0


class _Loop(Cell):
    neurons: Layer | None
    weights: Array
    bias: Array
    states: int = static()

    def rest(self) -> State:
        return jnp.zeros_like(self.bias[: self.states])

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        signals = jnp.concatenate([state, u])
        if self.neurons is not None:
            signals = jnp.concatenate([signals, self.neurons((), signals)[1]])
        both = weighted_sums(self.weights, signals) + self.bias
        return both[: self.states], both[self.states :]


def contraction(free: Array) -> Array:
    """A matrix of norm below 1: the Cayley transform of a skew part plus L L'.

    The upper triangle of `free` gives the skew part, and the lower one L.
    """
    identity, upper, lower = jnp.eye(len(free), dtype=free.dtype), jnp.triu(free, 1), jnp.tril(free)
    generator = upper - upper.T + product(lower, lower.T) + _LEAST_DAMPING * identity
    # Elimination needs no pivoting here, and unlike LAPACK it takes a population at once.
    both = jnp.concatenate([identity + generator, identity - generator], axis=1)
    for k, unit in enumerate(np.eye(len(free), dtype=free.dtype)):
        both -= (both[:, k] - unit)[:, None] * (both[k] / both[k, k])[None]
    return both[:, len(free) :]


def free_form(matrix: np.ndarray) -> np.ndarray:
    """The inverse of `contraction`, for a matrix of norm at most 1."""
    identity = np.eye(len(matrix))
    generator = np.linalg.solve(identity + matrix, identity - matrix)
    values, vectors = np.linalg.eigh(generator + generator.T)
    # A factor of exactly zero would have no gradient.
    values = np.maximum(values / 2, 1e-6 * values.max() + _LEAST_DAMPING)
    return np.triu(generator - generator.T, 1) / 2 + np.linalg.cholesky(
        vectors * values @ vectors.T
    )
