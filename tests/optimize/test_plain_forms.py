"""Calls and results that are usual with SciPy."""

from fractions import Fraction

import pytest

import jaxevo as je

PLAIN = {"budget": 40, "jit": False}


@pytest.mark.parametrize("jit", [True, False])
def test_a_number_as_the_start_and_arguments_by_position(jit):
    result = je.minimize(lambda x, a: (x - a) ** 2, 0.0, (2.0,), budget=40, jit=jit)
    assert result.x == pytest.approx([2], abs=1e-5)


def test_bounds_and_constraints_from_iterators():
    constraints = (lambda x, i=i: 2.5 - x[i] for i in range(2))
    bounds = zip([0, 1], [3, 4], strict=True)
    result = je.minimize(sum, bounds=bounds, constraints=constraints, **PLAIN)
    assert result.x == pytest.approx([2.5, 2.5], abs=1e-3)


@pytest.mark.parametrize("value", [Fraction(1, 3), 10**30])
def test_any_real_number_is_a_value(value):
    assert je.minimize(lambda x: value, [0.0], budget=3, jit=False).fun == float(value)


def test_a_value_with_its_gradient_is_refused():
    with pytest.raises(je.UsageError, match="one real number"):
        je.minimize(lambda x: (x @ x, 2 * x), [1.0, 1.0], **PLAIN)
