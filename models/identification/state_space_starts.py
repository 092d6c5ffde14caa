"""Starts for linear models, and for recurrent ones around a fitted linear model."""

from typing import Any

import numpy as np

from jaxevo.models.identification.subspace import Realisation
from jaxevo.models.networks.recurrent import Recurrent, free_form
from jaxevo.models.training.windows import Windows
from jaxevo.models.training.workshop import Candidate

_SAMPLED_WINDOWS = 4
# Spreads of the prior, for signals of size 1.
_LINEAR, _INTO_NEURONS, _OUT_OF_NEURONS = 3.0, 2.0, 0.3
# The first weights, as shares of those spreads.
_FIRST_INTO, _FIRST_OUT_OF = 0.5, 0.02


def start_from(
    system: Realisation,
    offset: Any,
    network: Recurrent,
    host: Recurrent,
    random: np.random.Generator,
) -> Candidate:
    """A candidate that behaves as `system`, with neurons that have almost no effect yet.

    Each weight's spread follows the sizes of the signals that it joins, so the prior means the
    same for slow and fast plants.
    """
    system = system.as_contraction()
    sizes = np.sqrt(np.mean(system.x**2, axis=0))
    sizes = np.maximum(sizes, 1e-3 * sizes.max() + 1e-12)
    changes = system.x @ (system.a.T - np.eye(len(sizes))) + system.u @ system.b.T
    rates = np.maximum(changes.std(axis=0), 1e-3 * sizes)
    linear = {"x_to_x": free_form(system.a), "u_to_x": system.b.T, "x_to_y": system.c.T}
    linear |= {"u_to_y": system.d.T, "1_to_y": offset}

    sources = {"x": 1 / sizes[:, None], "u": 1.0, "w": _OUT_OF_NEURONS / _LINEAR, "1": 1.0}
    into_neurons = _INTO_NEURONS / np.sqrt(network.states + network.fan_in)
    targets = {"x": _LINEAR * rates, "y": _LINEAR, "w": into_neurons}
    spreads = {name: sources[name[0]] * targets[name[-1]] for name in network.blocks()}
    spreads["x_to_x"] = _LINEAR * np.sqrt(np.mean(linear["x_to_x"] ** 2))
    spread = network.per_weight(spreads | {"1_to_w": _INTO_NEURONS})

    centre = network.per_weight({name: linear.get(name, 0.0) for name in spreads})
    shares = {
        name: _FIRST_INTO * (name[-1] == "w") + _FIRST_OUT_OF * (name[0] == "w") for name in spreads
    }
    weights = random.normal(centre, spread * network.per_weight(shares))
    state_spread = np.full(host.state_size, 2.0)
    state_spread[: host.states] = np.pad(2 * sizes, (0, host.states - len(sizes)))
    family = "recurrent" if network.neurons else "linear"
    return Candidate.of(family, network, host, weights, spread, centre, state_spread)


def realisation_of(linear: Candidate, windows: Windows) -> tuple[Realisation, np.ndarray]:
    """A fitted linear model without its integrators, and its outputs' offset."""
    network, simulator = linear.network, linear.simulator()
    assert isinstance(network, Recurrent)
    count, own = min(_SAMPLED_WINDOWS, linear.seen), slice(network.states)
    u = windows.u[:count]
    x = np.stack([simulator.trace(linear.fit.states[i], u[i])[0][:-1, own] for i in range(count)])
    is_real = (windows.fitted | windows.held_out)[:count].any(axis=2)
    a = simulator.jacobians(np.zeros(simulator.states), u[0, 0])[0][own, own]
    params = network.unflatten(linear.weights)
    b, c, d = (params[name].T for name in ("u_to_x", "x_to_y", "u_to_y"))
    return Realisation(a, b, c, d, x[is_real], u[is_real]), params["1_to_y"]
