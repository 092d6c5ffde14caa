"""`minimize` counts no success that rounding to float32 made."""

import numpy as np
import pytest

import jaxevo as je

START = np.zeros(2, np.float32)


def bowl(x):
    return ((x - 1) ** 2).sum()


@pytest.mark.parametrize(
    ("function", "target", "settings"),
    [
        (lambda x: 1000 + (bowl(x) + 1e-5), 1000 + 1e-8, {}),
        (lambda x: 1000 + (bowl(x) + 1e-5), 1000, {}),
        (lambda x: (1000 + (bowl(x) + 1e-5)) - 1000, 1e-8, {}),
        (lambda x: 1 - (bowl(x) + 1e-9), 1, {"maximize": True}),
        (lambda x: np.float32(1000 + bowl(x) + 1e-5), 1000 + 1e-8, {"jit": False}),
    ],
    ids=["many digits", "tie", "subtraction", "maximum", "python"],
)
def test_an_unreachable_target_is_missed(function, target, settings):
    result = je.minimize(function, START, target=target, budget=60, **settings)
    assert not result.success
    assert "float32" in result.message
    assert not result.message.endswith("about 0.")


def test_a_count_reaches_its_target():
    assert je.minimize(lambda x: 3.0 + (x < 0).sum(), START, target=3, budget=60).success
