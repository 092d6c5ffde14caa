"""Sweeps of users' code, whose results an earlier release stored in `stored/`."""

import jax
import numpy as np
from jax import numpy as jnp

import jaxevo as je

CENTRE = np.array([1.0, 2.0, -0.5])
SCALE = np.array([3.0, 0.7, 1.9])


def bowl(x):
    return jnp.sum(jax.jit(lambda y: (y - CENTRE) / SCALE)(x) ** 2)


def well(x):
    """Infinite at every point that is probed."""
    distance = jnp.sum((x - CENTRE) ** 2)
    return jnp.where((x[0] > 2.1) & (x[0] < 2.4) & (x[1] > 0), distance, jnp.inf)


def shake(key, population, state):
    return population.replace(
        x=population.x + state.sigma * jax.random.normal(key, population.x.shape) / SCALE[None]
    )


def cooling(t):
    return 0.5 / (1 + t)


def floor(x):
    return 0.5 - x[2]


BOX = {"dim": 3, "bounds": (-5, 5), "epochs": 20}
SWEEPS = {
    "function": {"algorithm": "es", "problem": bowl, "constraints": floor, **BOX},
    "well": {"algorithm": "es", "problem": well, **BOX},
    "operator": {
        "algorithm": je.Evolution(mutation=shake),
        "dim": 3,
        "sigma": cooling,
        "epochs": 20,
    },
    "reference": {
        "algorithm": "nsga2",
        "problem": "zdt1",
        "dim": 3,
        "reference": [2, 2],
        "epochs": 5,
    },
}
