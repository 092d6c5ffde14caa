from typing import NamedTuple

import jax
import numpy as np
import pytest

import jaxevo as je


class Gains(NamedTuple):
    proportional: float
    integral: float


@pytest.mark.parametrize(
    ("x0", "place"),
    [
        ({"rate": 0.5, "enabled": True}, r"\['enabled'\]"),
        ({"rate": 0.5, "layers": 3}, r"\['layers'\]"),
        ({"w": np.ones(2), "inner": {"order": np.arange(2)}}, r"\['inner'\]\['order'\]"),
        ((np.ones(2), np.array([True, False])), r"\[1\]"),
        ([0.5, np.True_], r"\[1\]"),
        (Gains(0.5, 2), r"\.integral"),
        (lambda: {"w": 1.0, "key": jax.random.key(0)}, r"\['key'\]"),
    ],
)
def test_leaves_that_are_not_floats_are_refused(x0, place):
    x0 = x0() if callable(x0) else x0
    for search in (
        lambda: je.minimize(lambda x: 0.0, x0, jit=False),
        lambda: je.sweep("de", lambda x: 0.0, x0=x0, runs=1, epochs=1),
        lambda: je.Optimizer(x0=x0),
    ):
        with pytest.raises(je.UsageError, match=f"(?s)x0{place} is .* only floats"):
            search()


@pytest.mark.parametrize("x0", [[1, 2], np.array([[1, 2], [3, 4]])])
def test_a_plain_array_of_whole_numbers_stands_for_floats(x0):
    result = je.minimize(lambda x: np.sum((x - 0.5) ** 2), x0, budget=100, jit=False)
    np.testing.assert_allclose(result.x, np.full(np.shape(x0), 0.5), atol=1e-6)


def test_a_named_tuple_keeps_its_names():
    def loss(gains):
        return (gains.proportional - 2) ** 2 + gains.integral**2

    found = je.minimize(loss, Gains(1.0, 1.0), budget=100, jit=False).x
    assert found.proportional == pytest.approx(2)


def test_a_pytree_of_bools_is_a_bit_string():
    x0 = {"rows": np.zeros((2, 2), bool), "spare": True}
    found = je.minimize(lambda x: 1 * x["spare"] - x["rows"].sum(), x0, budget=300, jit=False).x
    np.testing.assert_array_equal(found["rows"], np.ones((2, 2), bool), strict=True)
    assert not found["spare"]
