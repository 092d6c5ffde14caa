"""A function computes with a whole number as it does when called directly."""

import jax
import numpy as np
import pytest

from jaxevo.problems import from_function


@pytest.mark.parametrize(
    ("formula", "n"),
    [
        (lambda n: n * n / 1e10, 100_000),
        (lambda n: n**3 / 1e9, 2000),
        (lambda n: 2**n / 1e12, 40),
        (lambda n: n**n / 1e12, 12),
        (lambda n: (1 << n) / 1e12, 40),
        (lambda n: n * (n - 1) // 2 / 1e9, np.int64(70_000)),
        (lambda n: -n * 1000 / 1e9, 3_000_000),
        (lambda n: n / 1e12, 1_700_000_000_000),
    ],
)
def test_python_arithmetic_does_not_overflow(formula, n):
    problem = from_function(lambda x, a, n: x[0] + a * formula(n), x0=[0.0], n=n, a=2.0)
    values = problem(np.zeros((1, 1), np.float32), np.int32(0), np.zeros(2, np.uint32)).values
    assert values.item() == pytest.approx(2 * formula(n), rel=1e-6)


def test_numbers_that_fit_share_a_program():
    def function(x, n):
        return x[0] + n * n + 2**n + n ** (n // n) + 3 ** (n - n + 2)

    small, large = (from_function(function, x0=[0.0], n=n) for n in (3, 30))
    assert jax.tree.structure(small) == jax.tree.structure(large)
