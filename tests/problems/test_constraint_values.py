"""True and False do not say which way a constraint is met, nor by how much it is broken."""

import numpy as np
import pytest
from jax import numpy as jnp
from scipy.optimize import NonlinearConstraint

import jaxevo as je

BOOLEAN = [
    lambda x: x[0] + x[1] >= 1,
    lambda x: x >= 0.5,
    lambda x: [x[0] - 3, x[1] >= 1],
    lambda x: True,
    [lambda x: x[0] - 3, lambda x: (x[0] > 0) & (x[1] > 0)],
    {"type": "ineq", "fun": lambda x: x[0] >= 1},
    NonlinearConstraint(lambda x: x[0] >= 1, 0, np.inf),
]


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("constraints", BOOLEAN)
def test_minimize_refuses_them(constraints, jit):
    with pytest.raises(je.UsageError, match=r"^A constraint must .* not True or False"):
        je.minimize(lambda x: x @ x, [1.0, 1.0], constraints=constraints, jit=jit)


@pytest.mark.parametrize("problem", ["ackley", lambda x: x @ x])
@pytest.mark.parametrize("constraints", [BOOLEAN[0], lambda x, t: x[0] >= t])
def test_a_sweep_refuses_them(problem, constraints):
    with pytest.raises(je.UsageError, match="not True or False"):
        je.sweep("de", problem, x0=[1.0, 1.0], constraints=constraints, epochs=1, runs=1)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("constraint", [lambda x: None, lambda x: 1j * x])
def test_other_values_that_are_no_real_numbers(constraint, jit):
    with pytest.raises(je.UsageError, match="must return real numbers"):
        je.minimize(lambda x: x @ x, [1.0, 1.0], constraints=constraint, jit=jit)


def test_a_count_is_a_number():
    result = je.minimize(
        lambda x: x @ x, [2.0, 2.0], constraints=lambda x: jnp.sum(x < 1), algorithm="de"
    )
    np.testing.assert_allclose(result.x, 1, atol=0.05)


def test_an_optimizer_refuses_them():
    optimizer = je.Optimizer("de", x0=[1.0, 1.0], constrained=True)
    x = optimizer.ask()
    with pytest.raises(je.UsageError, match="not True or False"):
        optimizer.tell(x[:, 0], x[:, 0] >= 1)
