"""python -m benchmarks.accuracy.recovery: does the search find a known small DMLP again?"""

import numpy as np

from benchmarks.common import print_machine, print_table
from jaxevo import models
from jaxevo.models.plants import signals

TRUTH = models.DMLP(hidden=(2,), order=((2, 1), (1,)))
NOISE, AS_ACCURATE = 0.02, 1.1


def trial(seed: int) -> dict[str, object]:
    """A network with new weights for each seed, and 2% of noise on its output."""
    random = np.random.default_rng(seed)
    params = TRUTH.unflatten(2 * TRUTH.random_weights(1, random)[0])

    def record(samples: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        u = signals.mixed(samples, random, hold=10)
        clean = np.asarray(TRUTH.apply({"params": params}, u[:, None]))[:, 0]
        return u, clean + NOISE * clean.std() * random.standard_normal(samples), clean

    (u, y, _), (new_u, new_y, clean) = record(600), record(3000)
    found = models.search_dmlp(u, y, seed=seed).model
    ratio = np.sqrt(np.mean((found.simulate(new_u) - new_y) ** 2) / np.mean((clean - new_y) ** 2))
    return {
        "seed": seed,
        "found": found.network.describe(),
        "parameters": found.parameter_count,
        "RMSE over the truth's": ratio,
        "recovered": found.parameter_count <= TRUTH.size and ratio <= AS_ACCURATE,
    }


if __name__ == "__main__":
    print_table(f"{TRUTH.describe()}: {TRUTH.size} parameters", [trial(s) for s in range(10)])
    print_machine()
