import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint
from scipy.sparse import csr_array

import jaxevo as je

pytestmark = pytest.mark.parametrize("jit", [False, True])


@pytest.mark.parametrize(
    ("args", "read", "expected"),
    [
        (2.0, lambda a: a, 2),
        (0, lambda a: a, 0),
        (np.array([1.0, 2.0]), lambda a: a[1], 2),
        ([1, 2], lambda a: a[1], 2),
        ([], len, 0),
        ("abc", len, 3),
        ({"centre": 2}, lambda a: a["centre"], 2),
        (None, lambda a: a is None, 1),
        ((1, 2), lambda a, b: a + b, 3),
        (((1, 2),), len, 2),
    ],
)
def test_args_that_are_no_tuple_are_one_argument(args, read, expected, jit):
    result = je.minimize(lambda x, *a: (x[0] - read(*a)) ** 2, [5.0], args=args, budget=20, jit=jit)
    assert result.x == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"bounds": Bounds([-1], [1])}, [1]),
        ({"bounds": Bounds(-1, 1), "x0": 0.5}, [1]),
        ({"bounds": Bounds(-1, 1), "x0": [0, 0]}, [1, 1]),
        ({"bounds": Bounds(-1, [1, 2])}, [1, 2]),
        ({"bounds": Bounds(ub=1), "x0": [0]}, [1]),
        ({"constraints": Bounds(-1, 1), "x0": [0]}, [1]),
        ({"constraints": LinearConstraint(csr_array([[2.0]]), ub=2), "x0": [0]}, [1]),
    ],
)
@pytest.mark.slow
def test_scipys_classes(settings, expected, jit):
    result = je.minimize(lambda x: ((x - 3) ** 2).sum(), budget=100, jit=jit, **settings)
    assert result.x == pytest.approx(expected, abs=1e-6)
