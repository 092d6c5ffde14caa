"""The dynamic general neural network of Ferariu and Marcu (2002)."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from flax import linen, struct
from jax import Array
from jax import numpy as jnp

from jaxevo.errors import UsageError
from jaxevo.models.networks.cells import Cell, State
from jaxevo.models.networks.filters import Filter
from jaxevo.models.networks.network import Block, Network, Params
from jaxevo.tags import stored_as

# A neuron of kind 0 is absent.
SIGMOIDAL, GAUSSIAN, EITHER = 1, 2, 3
HIGHEST_CODE = 4
# The paper's FH^s, FH^a, FH^o, FO^s, FO^a and FO^o.
FILTERS = ("synaptic", "activation", "loop", "out_synaptic", "out_activation", "out_loop")
_LEAST_WIDTH = 0.01


@stored_as("DGNN", "kinds codes")
class DGNN(Network, kw_only=True):
    """Sigmoidal and Gaussian neurons, with filters on synapses, activations and feedback loops.

    With z a hidden neuron's output, and r the distance of its filtered inputs from its centre:

        sigmoidal   z = tanh(FHa[sum of FHs u + FHo z(k-1)] + bias)
        Gaussian    z = exp(-FHa[r + FHo z(k-1)]^2 / (2 width^2))
        output      y = FOa[sum of FOs z + FOo y(k-1)] + bias

    Attributes:
        kinds: For each hidden neuron 0 (absent), 1 (sigmoidal) or 2 (Gaussian). With 3 it is
            Gaussian unless its width is zero.
        codes: An array for each of `FILTERS`, with 0 (no connection), 1 (a gain), 2 (one pole),
            3 (two poles) or 4 (two poles and a zero). By default all are 4.

    >>> DGNN(inputs=5, kinds=(3, 3, 3)).size
    126
    """

    kinds: tuple[int, ...] = (SIGMOIDAL, GAUSSIAN)
    codes: tuple[Any, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (any(self.kinds) and set(self.kinds) <= set(range(4))):
            raise UsageError(f"kinds needs numbers from 0 to 3, not all 0; not {self.kinds!r}.")
        shapes = list(self.filter_shapes.values())
        if self.codes is not None and list(map(np.shape, self.codes)) != shapes:
            raise UsageError(f"codes needs arrays of the shapes {shapes}.")

    @property
    def filter_shapes(self) -> dict[str, tuple[int, ...]]:
        n, m = len(self.kinds), self.outputs
        return dict(zip(FILTERS, [(self.fan_in, n), (n,), (n,), (n, m), (m,), (m,)], strict=True))

    @property
    def filter_codes(self) -> dict[str, np.ndarray]:
        if self.codes is None:
            return {
                name: np.full(shape, HIGHEST_CODE) for name, shape in self.filter_shapes.items()
            }
        return dict(zip(FILTERS, map(np.array, self.codes), strict=True))

    @linen.nowrap
    def blocks(self) -> dict[str, Block]:
        blocks = {}
        for name, free in activity(np.array(self.kinds), self.filter_codes, np).items():
            is_one = name == "widths" or name.endswith("activation_gain")
            spread = 0.2 if is_one or name.endswith("loop_gain") else 0.5
            blocks[name] = Block(free, spread, float(is_one))
        return blocks

    @linen.nowrap
    def core(self, params: Params) -> Cell:
        def bank(name: str, *row: int) -> Filter:
            gain, zero = (params[f"{name}_{part}"][row] for part in ("gain", "zero"))
            return Filter.stable(
                [gain, gain * zero], [pole[row] for pole in params[f"{name}_poles"]]
            )

        widths = params["widths"]
        return _General(
            synapses=tuple(bank("synaptic", j) for j in range(self.fan_in)),
            centres=tuple(params["centres"]),
            hidden=_Looped(bank("activation"), bank("loop"), params["bias"]),
            sharpness=jnp.where(widths == 0, 0, 0.5 / jnp.maximum(widths**2, _LEAST_WIDTH**2)),
            out_synapses=tuple(bank("out_synaptic", i) for i in range(len(self.kinds))),
            output=_Looped(bank("out_activation"), bank("out_loop"), params["out_bias"]),
        )

    @linen.nowrap
    def structure(self) -> str:
        names = {SIGMOIDAL: "sigmoidal", GAUSSIAN: "Gaussian", EITHER: "general"}
        counts = [f"{self.kinds.count(k)} {name}" for k, name in names.items() if k in self.kinds]
        _, connections, _, *orders = complexity(np.array(self.kinds), self.filter_codes, np)
        sizes = f"{connections} connections, total order {sum(orders)}"
        return f"DGNN, {' and '.join(counts)}, {sizes}"


def _active_codes(kinds: Any, codes: Mapping[str, Any]) -> dict[str, Any]:
    is_on = kinds > 0
    rows = {
        "synaptic": is_on[None],
        "activation": is_on,
        "loop": is_on,
        "out_synaptic": is_on[:, None],
    }
    return {name: codes[name] * rows.get(name, True) for name in FILTERS}


def activity(kinds: Any, codes: Mapping[str, Any], xp: Any) -> dict[str, Any]:
    """For each block of weights, which the control genes switch on. `xp` is NumPy, or JAX's."""
    masks, codes = {}, _active_codes(kinds, codes)
    for name, code in codes.items():
        masks[f"{name}_gain"], masks[f"{name}_zero"] = code >= 1, code >= 4
        masks[f"{name}_poles"] = xp.stack([code >= 2, code >= 3])
    is_gaussian = kinds >= GAUSSIAN
    masks |= {"bias": kinds % 2 == 1, "widths": is_gaussian}
    masks |= {"centres": (codes["synaptic"] > 0) & is_gaussian[None]}
    return masks | {"out_bias": xp.ones(codes["out_loop"].shape, bool)}


def complexity(kinds: Any, codes: Mapping[str, Any], xp: Any) -> list[Any]:
    """The paper's f2 to f6: neurons, connections, loops, the loops' orders and the other orders."""
    codes = _active_codes(kinds, codes)
    loops = [name for name in FILTERS if name.endswith("loop")]
    orders = {name: xp.sum(xp.maximum(code - 1, 0)) for name, code in codes.items()}
    return [
        xp.sum(kinds > 0),
        xp.sum(codes["synaptic"] > 0),
        sum(xp.sum(codes[name] > 0) for name in loops),
        sum(orders[name] for name in loops),
        sum(orders[name] for name in FILTERS if name not in loops),
    ]


class _Looped(struct.PyTreeNode):
    """The filters that a neuron has after its synapses, and its bias."""

    activation: Filter
    loop: Filter
    bias: Array

    def rest(self) -> State:
        return self.activation.rest(), self.loop.rest(), jnp.zeros_like(self.bias)

    def filtered(self, state: State, x: Array) -> tuple[State, Array]:
        """The two filters' next states, and their result. The last state is the neuron's output."""
        loop, fed_back = self.loop(state[1], state[2])
        activation, x = self.activation(state[0], x + fed_back)
        return (activation, loop), x


class _General(Cell):
    synapses: tuple[Filter, ...]
    centres: tuple[Array, ...]
    hidden: _Looped
    sharpness: Array
    out_synapses: tuple[Filter, ...]
    output: _Looped

    def rest(self) -> State:
        first, second = (
            tuple(f.rest() for f in bank) for bank in (self.synapses, self.out_synapses)
        )
        return first, self.hidden.rest(), second, self.output.rest()

    def __call__(self, state: State, u: Array) -> tuple[State, Array]:
        first, parts = _through(self.synapses, state[0], u)
        squares = _sum(
            (part - centre) ** 2 for part, centre in zip(parts, self.centres, strict=True)
        )
        is_gaussian = self.sharpness > 0
        hidden, x = self.hidden.filtered(
            state[1], jnp.where(is_gaussian, jnp.sqrt(squares + 1e-12), _sum(parts))
        )
        z = jnp.where(is_gaussian, jnp.exp(-self.sharpness * x**2), jnp.tanh(x + self.hidden.bias))
        second, parts = _through(self.out_synapses, state[2], z)
        output, y = self.output.filtered(state[3], _sum(parts))
        y += self.output.bias
        return (first, (*hidden, z), second, (*output, y)), y

    def is_stable(self) -> Any:
        """Whether the output's loop, which is linear, has its poles inside the unit circle."""
        a, loop = self.output.activation, self.output.loop
        open_loop = _product([1, *a.denominator], [1, *loop.denominator])
        gain = [0, *_product(a.numerator, loop.numerator), 0]
        terms, stable = [q - p for q, p in zip(open_loop, gain, strict=True)], jnp.array(True)
        while len(terms) > 1:  # Schur and Cohn's test
            k = terms[-1] / terms[0]
            stable &= jnp.abs(k) < 1
            terms = [t - k * mirror for t, mirror in zip(terms[:-1], terms[:0:-1], strict=True)]
        return jnp.all(stable, axis=0)


def _through(banks: tuple[Filter, ...], states: State, x: Array) -> tuple[State, State]:
    stepped = [
        bank(state, x[j][None]) for j, (bank, state) in enumerate(zip(banks, states, strict=True))
    ]
    return tuple(state for state, _ in stepped), [y for _, y in stepped]


def _sum(parts: Any) -> Array:
    return functools.reduce(jnp.add, parts)


def _product(first: Any, second: Any) -> list[Any]:
    """Of two polynomials."""
    terms: list[Any] = [0] * (len(first) + len(second) - 1)
    for i, a in enumerate(first):
        for j, b in enumerate(second):
            terms[i + j] += a * b
    return terms
