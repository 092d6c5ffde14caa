"""`identify(u, y)` as users call it: every family, the race between them and the finals."""

import numpy as np
import pytest

from jaxevo import models
from jaxevo.models.plants import signals

NOISE = 0.02


def draining_tanks(u):
    """Two tanks in series, the first of which overflows. No family has this form exactly."""
    upper, lower, levels = 1.0, 1.0, []
    for valve in u:
        levels.append(lower)
        lower += 0.25 * (np.sqrt(upper) - np.sqrt(lower))
        upper = min(upper + 0.3 * (1.1 + 0.8 * valve - np.sqrt(upper)), 2.5)
    return np.array(levels)


@pytest.mark.slow
def test_the_default_search_on_a_noisy_nonlinear_plant(tmp_path):
    u, new_u = signals.mixed(600, 0, 15), signals.mixed(1000, 1, 15)
    y = draining_tanks(u) + np.random.default_rng(0).normal(0, NOISE, len(u))
    new_y = draining_tanks(new_u)

    def error(model):
        return np.sqrt(np.mean((model.simulate(new_u, new_y[:20]) - new_y)[20:] ** 2))

    model = models.identify(u, y)
    assert error(model) < 1.5 * NOISE
    assert error(model) < error(models.identify(u, y, "linear")) / 3
    model.save(tmp_path / "model")
    assert error(models.load(tmp_path / "model")) == error(model)
