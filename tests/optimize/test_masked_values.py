"""A value that NumPy masks is missing, whatever number lies beneath the mask."""

import numpy as np
import pytest

import jaxevo as je


def test_a_masked_value_is_never_the_minimum():
    def loss(x):
        return np.ma.mean(np.ma.log(x)) ** 2 + 1

    result = je.minimize(loss, [2.0], bounds=(-3, 3), budget=200, jit=False)
    assert (result.x.item(), result.fun) == pytest.approx((1, 1), abs=1e-4)


@pytest.mark.parametrize("form", [lambda values: values, list], ids=["array", "list"])
def test_a_masked_constraint_is_not_met(form):
    def constraint(x):
        return form(np.ma.array([-1.0], mask=x < 1))

    result = je.minimize(
        lambda x: x[0], [2.0], bounds=(-3, 3), constraints=constraint, budget=200, jit=False
    )
    assert 1 <= result.x.item() <= 2


@pytest.mark.parametrize("masked", ["values", "violations"])
def test_tell_takes_a_mask_for_a_failure(masked):
    optimizer = je.Optimizer("de", bounds=[(0, 1)], constrained=True)
    points = optimizer.ask()[:, 0]
    told = {"values": points, "violations": np.zeros(len(points))}
    told[masked] = np.ma.array(told[masked], mask=points < 0.5)
    optimizer.tell(**told)
    assert optimizer.best_value == points[points >= 0.5].min()
